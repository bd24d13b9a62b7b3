// The pictures of the timeline: a person's lane, the time scale, and the overview of the whole recording.

import { blank } from "lipsplit/dom.js";
import { clock, seconds } from "lipsplit/result.js";
import { shownSpeakers, state } from "lipsplit/state.js";
import { within } from "lipsplit/turns.js";
import { placeOf, viewLength } from "lipsplit/view.js";

const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const TICK_PIXELS = 70;
const DOUBT_PIXELS = 8;
const WORDS_FROM_PIXELS_A_SECOND = 30;

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** The left edge and the width of a span, widened about its middle so that it can be seen. */
function extent({ start, end }, width, least = 1) {
  const [left, right] = [placeOf(start) * width, placeOf(end) * width];
  const length = Math.max(right - left, least);
  return [(left + right - length) / 2, length];
}

function bars(pen, colour, spans, width, [top, height], least = 1) {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const span of within(spans, state.view)) {
    const [left, length] = extent(span, width, least);
    pen.roundRect(left, top, length, height, length > 6 ? 3 : 0);
  }
  pen.fill();
}

function writeWords(pen, speaker, width, height) {
  Object.assign(pen, { fillStyle: "#fff", textBaseline: "middle" });
  for (const turn of within(speaker.turns, state.view)) {
    const right = placeOf(turn.end) * width;
    let free = Math.max(placeOf(turn.start) * width, 0);
    pen.save();
    pen.beginPath();
    pen.rect(free, 0, right - free - 2, height);
    pen.clip();
    for (const word of within(speaker.words, { start: Math.max(turn.start, state.view.start), end: turn.end })) {
      const left = Math.max(placeOf(word.start) * width, free);
      pen.fillText(word.text, left, height / 2 - 1);
      free = left + pen.measureText(word.text).width;
    }
    pen.restore();
  }
}

export function drawLane(canvas, speaker) {
  const { pen, width, height } = blank(canvas);
  bars(pen, `${theme("--overlap")}33`, state.diarization.overlaps, width, [0, height]);
  bars(pen, speaker.colour, speaker.turns, width, [3, height - 6]);
  bars(pen, "#ffffff47", speaker.doubts, width, [3, height - 6]);
  bars(pen, theme("--doubt"), speaker.doubts, width, [height - 7, 7], DOUBT_PIXELS);
  if (width / viewLength() > WORDS_FROM_PIXELS_A_SECOND) writeWords(pen, speaker, width, height);
}

export function drawRuler(canvas) {
  const { pen, width, height } = blank(canvas);
  const step = TICK_SECONDS.find((each) => (each / viewLength()) * width >= TICK_PIXELS) ?? TICK_SECONDS.at(-1);
  pen.fillStyle = getComputedStyle(canvas).color;
  for (let tick = Math.floor(state.view.start / step); tick * step < state.view.end; tick++) {
    const left = Math.round(placeOf(tick * step) * width);
    pen.fillRect(left, 2, 1, height - 8);
    pen.fillText(clock(tick * step, step < 1 ? 1 : 0), left + 4, 13);
  }
  bars(pen, theme("--overlap"), state.diarization.overlaps, width, [height - 5, 5], 2);
}

export function drawOverview(canvas) {
  const { pen, width, height } = blank(canvas);
  const speakers = shownSpeakers();
  const lane = (height - 5) / speakers.length;
  const fill = (colour, spans, top, thickness, least) => {
    pen.fillStyle = colour;
    for (const { start, end } of spans) {
      pen.fillRect((start / seconds) * width, top, Math.max(((end - start) / seconds) * width, least), thickness);
    }
  };
  for (const [index, speaker] of speakers.entries()) {
    fill(speaker.colour, speaker.turns, 1 + index * lane, Math.max(lane - 1, 1.5), 0.5);
    fill(theme("--doubt"), speaker.doubts, height - 4, 4, 1.5);
  }
}
