// The timeline: a row for each person, under a time scale and an overview.

import { byId, element, onDrag, percent, tinted } from "lipsplit/dom.js";
import { drawLane, drawOverview, drawRuler } from "lipsplit/drawing.js";
import { makeHead } from "lipsplit/heads.js";
import { seek } from "lipsplit/player.js";
import { clock, seconds } from "lipsplit/result.js";
import { select } from "lipsplit/selection.js";
import { shownSpeakers, speakerOf, state, update, watch } from "lipsplit/state.js";
import { within } from "lipsplit/turns.js";
import { placeOf, show, timeAt, viewLength } from "lipsplit/view.js";

const MANY_PEOPLE = 6;
const NEAR_PIXELS = 5;
const stretch = element("i", { className: "stretch" });
const rows = new Map();

/** A drag selects a stretch or moves an edge of the selected one. A click selects the turn under it. */
function handlePointer(lane, label) {
  let anchor = 0;
  const near = () => (NEAR_PIXELS / lane.clientWidth) * viewLength();
  const drag = ({ from, to, moved, shift }) => {
    if (moved) return select(label, anchor, timeAt(to));
    anchor = timeAt(from);
    if (state.selection?.label !== label) return;
    const { start, end } = state.selection;
    const [nearer, farther] = Math.abs(anchor - start) < Math.abs(anchor - end) ? [start, end] : [end, start];
    if (shift || Math.abs(anchor - nearer) < near()) anchor = farther;
  };
  const release = ({ to, moved, shift }) => {
    const time = timeAt(to);
    if (moved || shift) {
      select(label, anchor, time);
      return state.playing || seek(state.selection?.start ?? time);
    }
    const { turns } = speakerOf(label);
    const [turn] = [0, near()].flatMap((reach) => within(turns, { start: time - reach, end: time + reach }));
    if (turn) select(label, turn.start, turn.end);
    else update({ selection: null });
    seek(time);
  };
  onDrag(lane, drag, release);
}

function makeRow(label) {
  const [head, canvas] = [makeHead(label), element("canvas")];
  const lane = element("div", { className: "lane" }, canvas);
  const row = element("div", { className: "row" }, head.node, lane);
  row.dataset.label = label;
  handlePointer(lane, label);
  return { row, head, lane, canvas };
}

/** Rows are kept across edits, so that none is taken from under the pointer or loses the focus. */
function showRows() {
  const speakers = shownSpeakers();
  for (const { label } of speakers) if (!rows.has(label)) rows.set(label, makeRow(label));
  const wanted = speakers.map((speaker) => tinted(rows.get(speaker.label).row, speaker));
  const list = byId("rows");
  if (wanted.length !== list.children.length || wanted.some((row, index) => row !== list.children[index])) {
    list.replaceChildren(...wanted);
  }
  list.classList.toggle("many", speakers.length >= MANY_PEOPLE);
  for (const speaker of speakers) rows.get(speaker.label).head.refresh(speaker);
}

function draw() {
  drawRuler(byId("ruler"));
  for (const speaker of shownSpeakers()) drawLane(rows.get(speaker.label).canvas, speaker);
  Object.assign(byId("shown").style, {
    left: percent(state.view.start / seconds),
    width: percent(viewLength() / seconds),
  });
}

function showSelection() {
  if (!state.selection) return stretch.remove();
  const { label, start, end } = state.selection;
  rows.get(label)?.lane.append(stretch);
  Object.assign(stretch.style, { left: percent(placeOf(start)), width: percent((end - start) / viewLength()) });
}

function showTime() {
  byId("now").style.left = percent(placeOf(state.time));
  byId("overview-now").style.left = percent(state.time / seconds);
  byId("clock").textContent = `${clock(state.time, 1)} / ${clock(seconds)}`;
}

export const scrollToRow = (label) => rows.get(label)?.row.scrollIntoView({ block: "nearest" });

export function setUpTimeline() {
  const overview = () => drawOverview(byId("overview").firstElementChild);
  watch(["diarization", "listening"], showRows);
  watch(["diarization"], overview);
  watch(["diarization", "view"], draw);
  watch(["diarization", "view", "selection"], showSelection);
  watch(["time", "view"], showTime);
  const redraw = () => [overview(), draw()];
  new ResizeObserver(redraw).observe(byId("ruler"));
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  onDrag(byId("ruler"), ({ to }) => seek(timeAt(to)));
  onDrag(
    byId("overview"),
    ({ to }) => show(to * seconds, 0.5),
    ({ to, moved }) => moved || seek(to * seconds),
  );
}
