// The list of edits, and handing them over to `lipsplit correct`, as a page on disk cannot write the tracks itself.

import { byId, element } from "lipsplit/dom.js";
import { nameOf } from "lipsplit/edits.js";
import { canRedo, pending, redo, shared, undo } from "lipsplit/history.js";
import { playStretch } from "lipsplit/player.js";
import { clock, result } from "lipsplit/result.js";
import { speakerOf, state, update, watch } from "lipsplit/state.js";

const who = (label) => nameOf(speakerOf(label) ?? { label });

function inWords({ kind, speaker, to }) {
  if (kind === "rename") return to ? `Named ${speaker} ${to}` : `Removed the name of ${speaker}`;
  if (kind === "join") return `Joined ${speaker} with ${who(to)}`;
  if (kind === "exchange") return `Exchanged ${who(speaker)} and ${who(to)}`;
  return speaker === to ? `Kept for ${who(to)}` : `Gave from ${who(speaker)} to ${who(to)}`;
}

function entry(edit, isApplied) {
  const { to: label, start = 0, end } = edit;
  const when = end ? [element("time", {}, `${clock(start, 1)} to ${clock(end, 1)}`)] : [];
  const onclick = () => end && playStretch({ label, start, end });
  return element(
    "button",
    { className: "entry", onclick },
    ...when,
    inWords(edit),
    element("small", {}, isApplied ? "applied" : ""),
  );
}

function showEdits() {
  const applied = shared(state.edits, result.edits);
  const how =
    "Edits are kept in this browser. Apply saves them and shows the one command, lipsplit correct, that writes them into the files.";
  const entries = state.edits.map((edit, index) => entry(edit, index < applied));
  byId("edits").replaceChildren(element("p", { className: "empty" }, how), ...entries.reverse());
  byId("edits-tab").textContent = `Edits (${state.edits.length})`;
  byId("undo").disabled = !state.edits.length;
  byId("redo").disabled = !canRedo();
  byId("apply").disabled = !pending() && !state.handedOver;
  byId("apply").textContent = pending() ? `Apply ${pending()} edit${pending() > 1 ? "s" : ""}…` : "Apply…";
}

/** This page's folder, quoted for a shell. */
function folderArgument() {
  const folder = URL.parse(".", location.href).pathname.replace(/(.)\/$/, "$1");
  const path = new URLSearchParams(`path=${folder.replace(/[+&]/g, encodeURIComponent)}`).get("path");
  if (location.protocol !== "file:" || path.includes("\ufffd")) return "FOLDER";
  if (/^\/[A-Za-z]:/.test(path)) return `"${path.slice(1)}"`;
  return /^[\w/.-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

function handOver() {
  // A new name each time, or the browser would number the file and the command would apply an older one.
  const download = `lipsplit-edits-${Date.now().toString(36)}.json`;
  const text = JSON.stringify({ format_version: 1, id: result.id, edits: state.edits }, null, 1);
  element("a", { download, href: URL.createObjectURL(new Blob([text], { type: "application/json" })) }).click();
  byId("edits-file").textContent = download;
  byId("command").textContent = `lipsplit correct ${folderArgument()} ~/Downloads/${download}`;
  byId("copy").textContent = "Copy the command";
  byId("applying").showModal();
  update({ handedOver: true });
}

async function copyCommand() {
  getSelection().selectAllChildren(byId("command"));
  await navigator.clipboard.writeText(byId("command").textContent);
  byId("copy").textContent = "Copied";
}

export function setUpApplying() {
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  byId("apply").onclick = handOver;
  byId("copy").onclick = () => copyCommand().catch(() => byId("copy").replaceChildren("Press Ctrl+C"));
  byId("reload").onclick = () => location.reload();
  watch(["diarization"], showEdits);
}
