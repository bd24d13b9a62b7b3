// The list of edits: adding, undoing, and keeping it in the browser across reloads.

import { applyEdits } from "lipsplit/edits.js";
import { result } from "lipsplit/result.js";
import { report, state, update } from "lipsplit/state.js";
import { withTurns } from "lipsplit/turns.js";

const KEY = `lipsplit edits ${result.id}`;
let undone = [];

const fingerprint = ({ kind, speaker, to, start, end }) => JSON.stringify([kind, speaker, to, start || 0, end]);

/** How many edits two lists begin with alike. */
export function shared(first, second) {
  const differs = first.findIndex((edit, index) => !second[index] || fingerprint(edit) !== fingerprint(second[index]));
  return differs < 0 ? first.length : differs;
}

const differences = (first, second) => first.length + second.length - 2 * shared(first, second);

/** How many edits, or undoings of applied ones, are not yet in the folder's files. */
export const pending = () => differences(state.edits, result.edits);
export const canRedo = () => undone.length > 0;

function show(edits) {
  const diarization = withTurns(applyEdits(edits));
  const exists = (label) => diarization.speakers.has(label);
  // Both must be gone before anyone hears of the speakers.
  if (!exists(state.selection?.label)) state.selection = null;
  if (!exists(state.listening)) state.listening = null;
  update({ edits, diarization });
}

function change(edits) {
  show(edits);
  try {
    localStorage.setItem(KEY, JSON.stringify({ edits, applied: result.edits }));
  } catch {
    report("This browser does not let the page keep your edits. Apply them before you leave it.");
  }
}

export function addEdit(edit) {
  undone = [];
  change([...state.edits, edit]);
}

export function undo() {
  if (!state.edits.length) return;
  undone.push(state.edits.at(-1));
  change(state.edits.slice(0, -1));
}

export function redo() {
  if (canRedo()) change([...state.edits, undone.pop()]);
}

/** The browser's list, unless the folder has moved on since and that list has nothing to add. */
function keptEdits() {
  const kept = JSON.parse(localStorage.getItem(KEY));
  if (!kept) return result.edits;
  const movedOn = differences(kept.applied, result.edits) > 0;
  const startedAfresh = !result.edits.length && kept.edits.some((edit) => edit.kind !== "rename");
  const nothingNew = !differences(kept.edits, kept.applied) || shared(kept.edits, result.edits) === kept.edits.length;
  return movedOn && nothingNew && !startedAfresh ? result.edits : kept.edits;
}

export function restoreEdits() {
  try {
    change(keptEdits());
  } catch {
    show(result.edits);
  }
  // Another tab with the same result.
  addEventListener("storage", (event) => event.key === KEY && event.newValue && show(JSON.parse(event.newValue).edits));
}
