// The selected stretch, and the edits that can be made of it.

import { byId, tinted } from "lipsplit/dom.js";
import { nameOf, nextVoiceLabel } from "lipsplit/edits.js";
import { addEdit } from "lipsplit/history.js";
import { playStretch } from "lipsplit/player.js";
import { clock, edgeAt, parseClock, result, seconds, timeOf } from "lipsplit/result.js";
import { speakerOf, state, update, watch } from "lipsplit/state.js";
import { within } from "lipsplit/turns.js";

/** The one whom the user last chose to give speech to. */
let chosen = null;

/** Between two times in either order, in whole frames. */
export function select(label, ...times) {
  const [start, end] = times.map((time) => timeOf(edgeAt(time))).sort((a, b) => a - b);
  update({ selection: end > start ? { label, start, end } : null });
}

/** Moves one edge to the playhead. With no selection, starts one for the person who is heard. */
export function mark(edge) {
  const { label = state.listening, start = 0, end = seconds } = state.selection ?? {};
  if (!label) return;
  if (edge === "start") select(label, state.time, end > state.time ? end : seconds);
  else select(label, start < state.time ? start : 0, state.time);
}

export function edit(kind) {
  if (!state.selection || byId(kind).disabled) return;
  const { label, start, end } = state.selection;
  const to = kind === "confirm" ? label : byId("target").value;
  const stretch = kind === "join" ? {} : { start, end };
  const wasHeard = state.listening === label;
  addEdit({ kind: kind === "confirm" ? "give" : kind, speaker: label, to, ...stretch });
  // The selection goes with the voice, so that the next thing heard is the result.
  if (kind === "give" || kind === "join") {
    select(to, start, end);
    if (wasHeard && !state.playing) update({ listening: to });
  }
}

export const replay = () => state.selection && playStretch(state.selection);

/** The user's last choice, or else whoever else talks nearest to the selection. */
function likelyTarget(others) {
  if (others.some((speaker) => speaker.label === chosen)) return chosen;
  const { start, end } = state.selection;
  const distance = (speaker) => {
    const turns = within(speaker.turns, { start: start - 30, end: end + 30 });
    return Math.min(60, ...turns.map((turn) => Math.max(turn.start, start) - Math.min(turn.end, end)));
  };
  return others.reduce((best, speaker) => (distance(speaker) < distance(best) ? speaker : best)).label;
}

function enableActions() {
  const exists = state.diarization.speakers.has(byId("target").value);
  byId("exchange").disabled = !exists;
  byId("join").disabled = !exists || state.selection.label === "other";
}

function showSelection() {
  byId("selection").hidden = !state.selection;
  byId("hint").hidden = Boolean(state.selection);
  if (!state.selection) return;
  const { label, start, end } = state.selection;
  const { speakers } = state.diarization;
  const others = [...speakers.values()].filter((speaker) => speaker.label !== label);
  Object.assign(tinted(byId("selected"), speakerOf(label)), {
    className: "who",
    textContent: nameOf(speakerOf(label)),
  });
  [byId("from").value, byId("until").value] = [clock(start, 2), clock(end, 2)];
  const options = others.map((speaker) => new Option(nameOf(speaker), speaker.label));
  byId("target").replaceChildren(...options, new Option("a new person", nextVoiceLabel(speakers)));
  if (others.length) byId("target").value = likelyTarget(others);
  enableActions();
}

export function setUpSelection() {
  const unassigned = result.assigned ? "" : "No face was found, so these voices are unassigned. ";
  byId("hint").textContent =
    `${unassigned}Click a name to hear that person alone. To correct, click a turn or drag along a lane.`;
  for (const kind of ["give", "exchange", "join", "confirm"]) byId(kind).onclick = () => edit(kind);
  byId("replay").onclick = replay;
  byId("target").onchange = () => {
    chosen = byId("target").value;
    enableActions();
  };
  byId("from").onchange = byId("until").onchange = () => {
    const times = [byId("from"), byId("until")].map((field) => parseClock(field.value));
    if (times.some(Number.isNaN) || edgeAt(times[0]) === edgeAt(times[1])) showSelection();
    else select(state.selection.label, ...times);
  };
  watch(["selection", "diarization"], showSelection);
}
