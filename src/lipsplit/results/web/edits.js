// What edits do to the diarization. `lipsplit correct` applies them by the same rules, in results/edits.py.

import { edgeAt, NOBODY, perFrame, result, seconds } from "lipsplit/result.js";

const COLOURS = "1f6fd0 c9500a 1b8450 a23bb8 0b7f91 c22c55 7b6a00 5a54d6 8d5a3b 4d7c0f b5338a 3d5a80".split(" ");
const colourOf = (owner) => (owner === NOBODY ? "#6f6f6f" : `#${COLOURS[owner % COLOURS.length]}`);
const base = { owners: perFrame("owners"), edited: perFrame("edited") };

export const nameOf = (speaker) => speaker.name ?? speaker.label;

/** The speakers by their labels, and for each stream and frame its owner and whether it was edited. */
export function applyEdits(edits) {
  const speakers = new Map(result.speakers.map((each) => [each.label, { ...each, colour: colourOf(each.owner) }]));
  const [owners, edited] = [base.owners, base.edited].map((streams) => streams.map((frames) => frames.slice()));
  let lastOwner = Math.max(...result.speakers.map((each) => each.owner));
  for (const { kind, speaker: label, to, start = 0, end = seconds } of edits) {
    const speaker = speakers.get(label);
    if (kind === "rename") {
      speaker.name = to || null;
      continue;
    }
    if (!speakers.has(to)) {
      lastOwner += 1;
      speakers.set(to, { owner: lastOwner, label: to, name: null, boxes: [], colour: colourOf(lastOwner) });
    }
    const taker = speakers.get(to);
    const stop = edgeAt(end);
    for (const [stream, frames] of owners.entries()) {
      for (let frame = edgeAt(start); frame < stop; frame++) {
        if (frames[frame] === speaker.owner) frames[frame] = taker.owner;
        else if (kind === "exchange" && frames[frame] === taker.owner) frames[frame] = speaker.owner;
        else continue;
        if (kind !== "join") edited[stream][frame] = 1;
      }
    }
    if (kind === "join") {
      speakers.delete(label);
      if (taker.owner !== NOBODY) {
        Object.assign(taker, { name: taker.name ?? speaker.name, boxes: [...taker.boxes, ...speaker.boxes] });
      }
    }
  }
  const other = speakers.get("other");
  speakers.delete("other");
  return { speakers: speakers.set("other", other), owners, edited };
}

export function nextVoiceLabel(speakers) {
  const numbers = [...speakers.keys()].map((label) => Number(label.match(/^voice(\d+)$/)?.[1] ?? 0));
  return `voice${Math.max(...numbers) + 1}`;
}
