// Which part of the recording the timeline shows.

import { byId, clamp } from "lipsplit/dom.js";
import { seconds } from "lipsplit/result.js";
import { state, update, watch } from "lipsplit/state.js";

const CLOSEST_SECONDS = 2;
const CONTEXT_SECONDS = 12;

export const viewLength = () => state.view.end - state.view.start;
/** From a time to a place across the timeline, from 0 to 1, and back. */
export const placeOf = (time) => (time - state.view.start) / viewLength();
export const timeAt = (place) => state.view.start + place * viewLength();
const isInView = (time) => placeOf(time) >= 0 && placeOf(time) <= 1;

/** Shows `length` seconds, with `time` at `place`. */
export function show(time, place, length = viewLength()) {
  const shown = clamp(length, Math.min(CLOSEST_SECONDS, seconds), seconds);
  const start = clamp(time - place * shown, 0, seconds - shown);
  update({ view: { start, end: start + shown } });
}

export function zoom(factor, place = isInView(state.time) ? placeOf(state.time) : 0.5) {
  show(timeAt(place), place, viewLength() / factor);
}

/** Brings a stretch into view, near enough to work on it. */
export function reveal({ start, end }) {
  const needed = 2 * (end - start);
  const length = clamp(viewLength(), needed, Math.max(2 * needed, CONTEXT_SECONDS));
  if (length !== viewLength() || !isInView(start - 1) || !isInView(end)) show((start + end) / 2, 0.5, length);
}

function onWheel(event) {
  const { left, width } = byId("ruler").getBoundingClientRect();
  const sideways = event.shiftKey ? event.deltaY + event.deltaX : event.deltaX;
  if (event.ctrlKey || event.metaKey) {
    zoom(Math.exp(clamp(-event.deltaY / 100, -0.4, 0.4)), clamp((event.clientX - left) / width, 0, 1));
  } else if (Math.abs(sideways) >= Math.abs(event.deltaY)) show(timeAt(sideways / width), 0);
  else return;
  event.preventDefault();
}

export function setUpView() {
  byId("zoom-in").onclick = () => zoom(2);
  byId("zoom-out").onclick = () => zoom(0.5);
  byId("zoom-all").onclick = () => show(0, 0, seconds);
  byId("timeline").addEventListener("wheel", onWheel, { passive: false });
  // The view follows a playhead that jumps or runs out of it, but not one that the user has scrolled away from.
  let last = state.time;
  watch(["time"], () => {
    if (!isInView(state.time) && (isInView(last) || Math.abs(state.time - last) > 0.5)) show(state.time, 0.1);
    last = state.time;
  });
}
