// The keyboard.

import { byId, element } from "lipsplit/dom.js";
import { stepToDoubt } from "lipsplit/doubts.js";
import { redo, undo } from "lipsplit/history.js";
import { listen, seek, togglePlay } from "lipsplit/player.js";
import { edit, mark, replay } from "lipsplit/selection.js";
import { shownSpeakers, state, update } from "lipsplit/state.js";
import { zoom } from "lipsplit/view.js";

const hearRow = ({ key }) => listen(shownSpeakers()[key - 1]?.label ?? null);
const skip = ({ key, shiftKey }) => seek(state.time + (key === "ArrowLeft" ? -1 : 1) * (shiftKey ? 0.2 : 3));
const showKeys = () => byId("keys").showModal();

/** The keys as they are shown, as `event.key` has them in lower case, what they do, and what does it. */
const KEYS = [
  ["Space", [" "], "Play or pause", togglePlay],
  ["← →", ["arrowleft", "arrowright"], "Back or on by 3 s; with Shift, by 0.2 s", skip],
  ["1 to 9, 0", [..."0123456789"], "Hear one person, or everyone", hearRow],
  ["N", ["n"], "Next doubt", () => stepToDoubt(1)],
  ["P", ["p"], "Previous doubt", () => stepToDoubt(-1)],
  ["I", ["i"], "Start the selection at the playhead", () => mark("start")],
  ["O", ["o"], "End it there", () => mark("end")],
  ["R", ["r"], "Hear the selection", replay],
  ["K", ["k"], "Keep it: it is this person's", () => edit("confirm")],
  ["G", ["g"], "Give it to the other person", () => edit("give")],
  ["X", ["x"], "Exchange the two voices in it", () => edit("exchange")],
  ["Esc", ["escape"], "Select nothing", () => update({ selection: null })],
  ["+ −", ["+", "=", "-"], "Zoom, as does Ctrl with the wheel", ({ key }) => zoom(key === "-" ? 0.5 : 2)],
  ["Ctrl+Z", ["ctrl+z"], "Undo; with Shift, redo", ({ shiftKey }) => (shiftKey ? redo() : undo())],
  ["?", ["?"], "Show this list", showKeys],
];

function onKey(event) {
  if (event.altKey || event.target.closest("input, dialog[open]")) return;
  const pressed = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key.toLowerCase()}`;
  const action = KEYS.find(([, keys]) => keys.includes(pressed))?.at(-1);
  if (!action) return;
  event.preventDefault();
  action(event);
}

export function setUpKeys() {
  document.addEventListener("keydown", onKey);
  // Firefox would click the focused button as Space is released.
  document.addEventListener(
    "keyup",
    (event) => event.key === " " && !event.target.closest("dialog") && event.preventDefault(),
  );
  byId("show-keys").onclick = showKeys;
  byId("key-list").append(...KEYS.flatMap(([name, , effect]) => [element("dt", {}, name), element("dd", {}, effect)]));
}
