// The head of a person's row: hearing them alone, naming them, and saving their track.

import { element, icon } from "lipsplit/dom.js";
import { nameOf } from "lipsplit/edits.js";
import { addEdit, pending } from "lipsplit/history.js";
import { toggleListening } from "lipsplit/player.js";
import { clock, result } from "lipsplit/result.js";
import { speakerOf, state } from "lipsplit/state.js";

const PENCIL = "M2.5 13.5l.7-3.2 8-8 2.5 2.5-8 8z";
const DOWN = "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10";

/** From disk, Chromium saves a track only under the hidden second name that results/page.py gives it. */
function linkForSaving(link, file) {
  Object.assign(link, { href: encodeURIComponent(file), download: file });
  if (location.protocol !== "file:" || !navigator.userAgentData) return;
  const probe = Object.assign(new Audio(), { preload: "metadata", src: encodeURIComponent(`.${file}.`) });
  probe.onloadedmetadata = () => {
    link.href = probe.getAttribute("src");
    probe.removeAttribute("src");
    probe.load();
  };
}

function facts(speaker) {
  const talks = speaker.turns.reduce((sum, turn) => sum + turn.end - turn.start, 0);
  const { confidence, whySilent } = result.tracks[speaker.label] ?? {};
  if (!talks) return whySilent ?? "has no turns";
  return `${clock(Math.ceil(talks))}${confidence ? ` · confidence ${confidence.toFixed(2)}` : ""}`;
}

export function makeHead(label) {
  const [name, details] = [element("b"), element("small")];
  const listen = element("button", { className: "listen", onclick: () => toggleListening(label) }, name, details);
  const field = element("input", { hidden: true, placeholder: label, ariaLabel: `Name of ${label}`, maxLength: 200 });
  const rename = element("button", { className: "tool", title: "Name this person" }, icon(PENCIL));
  const save = element("a", { className: "tool" }, icon(DOWN));
  const file = result.tracks[label]?.file;
  if (file) linkForSaving(save, file);
  else save.style.visibility = "hidden";

  const typing = (on) => {
    [listen.hidden, field.hidden] = [on, !on];
    field.value = speakerOf(label).name ?? "";
  };
  rename.onclick = listen.ondblclick = () => {
    typing(true);
    field.focus();
    field.select();
  };
  field.onblur = () => {
    const typed = field.value.trim().replace(/\s+/g, " ");
    if (typed !== (speakerOf(label).name ?? "")) addEdit({ kind: "rename", speaker: label, to: typed });
    typing(false);
  };
  field.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") typing(true);
    if (!isComposing && (key === "Enter" || key === "Escape")) field.blur();
  };

  const refresh = (speaker) => {
    [name.textContent, details.textContent] = [nameOf(speaker), facts(speaker)];
    listen.title = `Hear only ${speaker.name ? `${speaker.name} (${label})` : label}`;
    details.title = details.textContent;
    listen.setAttribute("aria-pressed", state.listening === label);
    save.title = `Save ${file}${pending() ? ", without the edits that are not applied yet" : ""}`;
  };
  return { node: element("div", { className: "head" }, listen, field, rename, save), refresh };
}
