// Puts the page together, and brings the user back to their place after a reload or the Back button.

import { setUpApplying } from "lipsplit/apply.js";
import { byId, element } from "lipsplit/dom.js";
import { setUpDoubts } from "lipsplit/doubts.js";
import { setUpFaces } from "lipsplit/faces.js";
import { restoreEdits } from "lipsplit/history.js";
import { setUpKeys } from "lipsplit/keys.js";
import { pause, seek, setUpPlayer } from "lipsplit/player.js";
import { clock, result, seconds } from "lipsplit/result.js";
import { setUpSelection } from "lipsplit/selection.js";
import { speakerOf, state, update } from "lipsplit/state.js";
import { setUpTimeline } from "lipsplit/timeline.js";
import { setUpTranscript } from "lipsplit/transcript.js";
import { setUpView } from "lipsplit/view.js";

const PLACE = `lipsplit place ${location.pathname} ${seconds}`;
const TABS = ["words", "doubts", "edits"];

function showHeader() {
  const { name, start, excerpt } = result.input;
  document.title = byId("title").textContent = name;
  byId("excerpt").hidden = !(excerpt || start);
  byId("excerpt").textContent =
    `An excerpt, from ${clock(start, 1)} to ${clock(start + seconds, 1)}. Times count from its start.`;
  byId("warnings").hidden = !result.warnings.length;
  byId("warnings").append(...result.warnings.map((warning) => element("li", {}, warning)));
}

function showTab(chosen) {
  for (const tab of TABS) {
    byId(tab).hidden = tab !== chosen;
    byId(`${tab}-tab`).setAttribute("aria-selected", tab === chosen);
    byId(`${tab}-tab`).onclick = () => showTab(tab);
  }
}

function keepPlace() {
  pause();
  const { time, listening, view, selection } = state;
  const tab = TABS.find((each) => !byId(each).hidden);
  sessionStorage.setItem(PLACE, JSON.stringify({ time, listening, view, selection, tab }));
}

function restorePlace() {
  const place = JSON.parse(sessionStorage.getItem(PLACE));
  if (!place) return;
  seek(place.time);
  showTab(place.tab);
  update({
    view: place.view,
    listening: speakerOf(place.listening) ? place.listening : null,
    selection: speakerOf(place.selection?.label) ? place.selection : null,
  });
}

showHeader();
showTab(result.words.length ? "words" : "doubts");
restoreEdits();
setUpPlayer();
setUpFaces();
setUpView();
setUpSelection();
setUpTimeline();
setUpDoubts();
setUpTranscript();
setUpApplying();
setUpKeys();
addEventListener("pagehide", keepPlace);
restorePlace();
