// Turns, doubts, overlaps and words from the owners of the streams, as results/diarization.py derives them.

import { perFrame, result, timeOf } from "lipsplit/result.js";

const talking = perFrame("talking");
const doubtful = perFrame("doubtful");
const SHORTEST_OVERLAP_FRAMES = 3;

/** Adds a frame to spans that are built in order of time, over gaps of up to `bridge` frames. */
function extend(spans, frame, bridge) {
  if (!spans.length || frame - spans.at(-1).stop > bridge) spans.push({ first: frame });
  return Object.assign(spans.at(-1), { stop: frame + 1 });
}

function inSeconds(spans, shortest) {
  const kept = spans.filter((span) => span.edited || span.stop - span.first >= shortest);
  return kept.map((span) => ({ start: timeOf(span.first), end: timeOf(span.stop) }));
}

/** Gives each speaker their `turns`, `doubts` and `words`, and the diarization its `overlaps`. */
export function withTurns(diarization) {
  const { turn, doubt, frameRate } = result.rules;
  const { owners, edited, speakers } = diarization;
  const byOwner = new Map();
  for (const speaker of speakers.values()) {
    byOwner.set(speaker.owner, Object.assign(speaker, { turns: [], doubts: [], words: [] }));
  }
  for (let frame = 0; frame < result.frames; frame++) {
    for (let stream = 0; stream < owners.length; stream++) {
      if (!talking[stream][frame]) continue;
      const speaker = byOwner.get(owners[stream][frame]);
      const span = extend(speaker.turns, frame, turn.bridge);
      if (edited[stream][frame]) span.edited = true;
      else if (doubtful[stream][frame]) extend(speaker.doubts, frame, doubt.bridge);
    }
  }

  const talkers = new Uint8Array(result.frames);
  for (const speaker of speakers.values()) {
    speaker.turns = inSeconds(speaker.turns, turn.shortest);
    speaker.doubts = speaker.turns.length ? inSeconds(speaker.doubts, doubt.shortest) : [];
    for (const { start, end } of speaker.turns) {
      for (let frame = Math.round(start * frameRate); frame < end * frameRate - 0.01; frame++) talkers[frame] += 1;
    }
  }
  const overlaps = [];
  for (let frame = 0; frame < result.frames; frame++) if (talkers[frame] > 1) extend(overlaps, frame, 0);
  for (const [text, start, end, stream, frame] of result.words) {
    byOwner.get(owners[stream][frame]).words.push({ text, start, end });
  }
  return { ...diarization, overlaps: inSeconds(overlaps, SHORTEST_OVERLAP_FRAMES) };
}

/** Those of the spans, in order of time, that reach into the stretch. */
export function within(spans, { start, end }) {
  let [first, stop] = [0, spans.length];
  while (first < stop) {
    const middle = (first + stop) >> 1;
    if (spans[middle].end > start) stop = middle;
    else first = middle + 1;
  }
  while (stop < spans.length && spans[stop].start <= end) stop++;
  return spans.slice(first, stop);
}
