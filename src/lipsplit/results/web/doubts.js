// The list of doubtful stretches, and stepping through it.

import { byId, element, tinted } from "lipsplit/dom.js";
import { nameOf } from "lipsplit/edits.js";
import { playStretch } from "lipsplit/player.js";
import { clock, result } from "lipsplit/result.js";
import { shownSpeakers, speakerOf, state, update, watch } from "lipsplit/state.js";
import { scrollToRow } from "lipsplit/timeline.js";
import { reveal } from "lipsplit/view.js";

const NEAR_SECONDS = 2;
let doubts = [];
let visited = null;

const inOrder = (a, b) => a.start - b.start || (a.label ?? "").localeCompare(b.label ?? "");

function visit(doubt) {
  const { label, start, end } = doubt;
  visited?.button.removeAttribute("aria-pressed");
  visited = doubt;
  doubt.button.setAttribute("aria-pressed", true);
  byId("doubts").scrollTop = doubt.button.offsetTop - byId("doubts").clientHeight / 2;
  update({ selection: label ? { label, start, end } : null });
  playStretch(doubt);
  reveal(doubt);
  scrollToRow(label);
}

/** On from the last one visited while the playhead is still there, and else from the playhead. The list wraps. */
export function stepToDoubt(direction) {
  const stillThere = visited && visited.start - NEAR_SECONDS < state.time && state.time < visited.end + NEAR_SECONDS;
  const here = stillThere ? visited : { start: state.time };
  const ahead = direction > 0 ? doubts : doubts.toReversed();
  if (ahead.length) visit(ahead.find((doubt) => direction * inOrder(doubt, here) > 0) ?? ahead[0]);
}

function entry(doubt) {
  const speaker = speakerOf(doubt.label);
  const who = speaker
    ? tinted(element("span", { className: "who" }, nameOf(speaker)), speaker)
    : "More than two people at once";
  const when = element("time", {}, `${clock(doubt.start, 1)} to ${clock(doubt.end, 1)}`);
  const length = element("small", {}, `${(doubt.end - doubt.start).toFixed(1)} s`);
  doubt.button = element("button", { className: "entry", onclick: () => visit(doubt) }, when, who, length);
  return doubt.button;
}

function showDoubts() {
  const own = shownSpeakers().flatMap(({ label, doubts: spans }) => spans.map((span) => ({ ...span, label })));
  doubts = [...own, ...result.crowded.map((span) => ({ ...span }))].sort(inOrder);
  const nothing = element(
    "p",
    { className: "empty" },
    result.assigned ? "No stretch is doubtful." : "No face, no match to doubt.",
  );
  byId("doubts").replaceChildren(...(doubts.length ? doubts.map(entry) : [nothing]));
  byId("doubts-tab").textContent = `Doubts (${doubts.length})`;
  byId("next-doubt").disabled = !doubts.length;
}

export function setUpDoubts() {
  byId("next-doubt").onclick = () => stepToDoubt(1);
  watch(["diarization"], showDoubts);
}
