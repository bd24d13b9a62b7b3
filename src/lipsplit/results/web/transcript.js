// Everyone's words, which follow the playhead. A click on one goes there.

import { byId, element, tinted } from "lipsplit/dom.js";
import { nameOf } from "lipsplit/edits.js";
import { playStretch } from "lipsplit/player.js";
import { clock, result } from "lipsplit/result.js";
import { select } from "lipsplit/selection.js";
import { shownSpeakers, state, watch } from "lipsplit/state.js";
import { within } from "lipsplit/turns.js";

const PAUSE_SECONDS = 1.5;
const LONGEST_SECONDS = 20;
const panel = byId("words");
/** The paragraphs that are shown, by what is in them. An edit changes few of the thousands. */
let shown = new Map();
let spoken = [];

function paragraphsOf(speaker) {
  const paragraphs = [];
  for (const word of speaker.words) {
    const words = paragraphs.at(-1)?.words;
    const isLong = words && word.start - words[0].start > LONGEST_SECONDS && /[.?!。]$/.test(words.at(-1).text);
    if (!words || isLong || word.start - words.at(-1).end > PAUSE_SECONDS) paragraphs.push({ speaker, words: [] });
    paragraphs.at(-1).words.push(word);
  }
  return paragraphs;
}

function render({ speaker, words }) {
  const { label } = speaker;
  const [start, end] = [words[0].start, words.at(-1).end];
  const heading = element(
    "button",
    { className: "who", title: "Select and hear this" },
    `${nameOf(speaker)} · ${clock(start)}`,
  );
  heading.onclick = () => {
    select(label, start, end);
    playStretch({ label, start, end });
  };
  const spans = words.map((word) =>
    element("span", { onclick: () => playStretch({ label, start: word.start }) }, word.text),
  );
  return tinted(element("p", { className: "said" }, heading, ...spans), speaker);
}

function showWords() {
  const paragraphs = shownSpeakers().flatMap(paragraphsOf);
  const before = shown;
  shown = new Map();
  for (const paragraph of paragraphs.sort((a, b) => a.words[0].start - b.words[0].start)) {
    const { speaker, words } = paragraph;
    const key = [speaker.label, speaker.name, ...words.map((word) => word.start + word.text)].join("\n");
    const node = before.get(key) ?? render(paragraph);
    shown.set(key, node);
    for (const [index, word] of words.entries()) word.node = node.children[index + 1];
  }
  for (const [key, node] of before) if (!shown.has(key)) node.remove();
  let next = panel.firstChild;
  for (const node of shown.values()) {
    if (node === next) next = next.nextSibling;
    else panel.insertBefore(node, next);
  }
}

function followPlayhead() {
  const moment = { start: state.time, end: state.time };
  const nodes = shownSpeakers().flatMap((speaker) => within(speaker.words, moment).map((word) => word.node));
  if (nodes.length === spoken.length && nodes.every((node, index) => node === spoken[index])) return;
  for (const node of spoken) node.classList.remove("spoken");
  for (const node of nodes) node.classList.add("spoken");
  spoken = nodes;
  // Not from under a reader's pointer.
  if (!nodes.length || panel.matches(":hover")) return;
  const top = nodes[0].getBoundingClientRect().top - panel.getBoundingClientRect().top;
  if (top < 0 || top > panel.clientHeight - 30) panel.scrollTop += top - panel.clientHeight / 3;
}

export function setUpTranscript() {
  if (!result.words.length) {
    const advice =
      "There are no words to show. For subtitles and a transcript, run: lipsplit correct FOLDER --transcribe";
    panel.append(element("p", { className: "empty" }, advice));
    return;
  }
  watch(["diarization"], showWords);
  watch(["time"], followPlayhead);
}
