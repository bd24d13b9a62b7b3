// The picture, with a box to click on each face.

import { byId, element, percent, tinted } from "lipsplit/dom.js";
import { nameOf } from "lipsplit/edits.js";
import { toggleListening } from "lipsplit/player.js";
import { frameRate, result } from "lipsplit/result.js";
import { state, watch } from "lipsplit/state.js";

const MARGIN = 0.15;
const { size } = result.input;
let frames = [];

function place({ run, button }) {
  button.hidden = state.time < run.start || state.time > run.end;
  if (button.hidden) return;
  const step = ((state.time - run.start) * frameRate) / result.rules.boxEvery;
  const [before, after] = [Math.floor(step), Math.ceil(step)].map(
    (at) => run.boxes[Math.min(at, run.boxes.length - 1)],
  );
  const [left, top, right, bottom] = before.map((edge, i) => (edge + (step % 1) * (after[i] - edge)) / size[i % 2]);
  const [width, height] = [right - left, bottom - top];
  Object.assign(button.style, {
    left: percent(left - MARGIN * width),
    width: percent((1 + 2 * MARGIN) * width),
    top: percent(top - 2 * MARGIN * height),
    height: percent((1 + 3 * MARGIN) * height),
  });
}

/** A button is made when its run of boxes is first reached, as an edited programme has thousands. */
function showFaces() {
  for (const frame of frames) {
    if (!frame.button && frame.run.start <= state.time && state.time <= frame.run.end) {
      const { label } = frame.speaker;
      const caption = element("span", {}, nameOf(frame.speaker));
      frame.button = tinted(element("button", { onclick: () => toggleListening(label) }, caption), frame.speaker);
      byId("stage").append(frame.button);
    }
    if (!frame.button) continue;
    frame.button.setAttribute("aria-pressed", state.listening === frame.speaker.label);
    place(frame);
  }
}

function showScreen(width, height) {
  byId("screen").hidden = !width;
  byId("screen").style.setProperty("--aspect", width / height);
}

export function setUpFaces() {
  const video = byId("player");
  if (!size) {
    video.addEventListener("loadedmetadata", () => showScreen(video.videoWidth, video.videoHeight));
    return;
  }
  showScreen(...size);
  watch(["diarization"], () => {
    for (const { button } of frames) button?.remove();
    const speakers = [...state.diarization.speakers.values()];
    frames = speakers.flatMap((speaker) => speaker.boxes.map((run) => ({ speaker, run })));
  });
  watch(["time", "listening", "diarization"], showFaces);
}
