// What the parts of the page share, and how they hear of a change in it.

import { seconds } from "lipsplit/result.js";

const FIRST_VIEW_SECONDS = 180;
const changes = new EventTarget();

export const state = {
  edits: [],
  /** With the edits applied. */
  diarization: null,
  /** True once edits were saved from this page, so that the folder's files may have changed under it. */
  handedOver: false,
  /** The label of the one who is heard, or null for everyone. */
  listening: null,
  playing: false,
  time: 0,
  /** A speaker's `label`, and a `start` and an `end` in seconds. */
  selection: null,
  view: { start: 0, end: Math.min(seconds, FIRST_VIEW_SECONDS) },
};

export function update(values) {
  Object.assign(state, values);
  for (const key of Object.keys(values)) changes.dispatchEvent(new Event(key));
}

/** Calls `react` now, and whenever one of these keys is set. */
export function watch(keys, react) {
  for (const key of keys) changes.addEventListener(key, () => react());
  react();
}

export const speakerOf = (label) => state.diarization.speakers.get(label);
export const isShown = (speaker) => speaker.label !== "other" || speaker.turns.length > 0;
export const shownSpeakers = () => [...state.diarization.speakers.values()].filter(isShown);
export const report = (problem) =>
  Object.assign(document.getElementById("problem"), { hidden: false, textContent: problem });
