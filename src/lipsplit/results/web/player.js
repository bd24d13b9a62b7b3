// Playing one voice in step with the picture.
//
// The voice keeps the time, and the muted picture follows it by small changes of speed. Where an edit is not yet in
// a person's file, the streams that it moved are played instead.

import { byId, clamp } from "lipsplit/dom.js";
import { applyEdits } from "lipsplit/edits.js";
import { pending } from "lipsplit/history.js";
import { frameAt, result, seconds } from "lipsplit/result.js";
import { report, speakerOf, state, update, watch } from "lipsplit/state.js";

const LEAD_SECONDS = 0.8;
const IN_STEP_SECONDS = 0.012;
const LOST_SECONDS = 1;
const CATCH_UP_PER_SECOND = 3;
const TICK_MILLISECONDS = 15;

const picture = byId("player");
const track = byId("voice");
const streams = result.streams.map(() => new Audio());
const saved = applyEdits(result.edits);
/** Those that play now. The first keeps the time. */
let running = [];
let stopAt = Infinity;
let attempt = 0;

function load(media, file) {
  if (media.getAttribute("src") === encodeURIComponent(file)) return media;
  media.src = encodeURIComponent(file);
  media.onerror = () => report(`${file} cannot be played. Reload this page, and keep it in its folder.`);
  return media;
}

const ownFile = () => (state.handedOver ? null : result.tracks[state.listening]?.file);

function sources() {
  if (!state.listening) return [picture];
  const own = ownFile() ? [load(track, ownFile())] : [];
  const moved = own.length && !pending() ? [] : streams.map((media, index) => load(media, result.streams[index]));
  return [...own, ...moved, picture];
}

function mix(time) {
  picture.muted = Boolean(state.listening);
  if (!state.listening) return;
  const holds = ({ owners, speakers }) =>
    owners.map((each) => each[frameAt(time)] === speakers.get(state.listening)?.owner);
  const [now, inFile] = [holds(state.diarization), holds(saved)];
  const fileIsRight = ownFile() && now.every((held, stream) => held === inFile[stream]);
  track.volume = fileIsRight ? 1 : 0;
  for (const [stream, media] of streams.entries()) media.volume = !fileIsRight && now[stream] ? 1 : 0;
}

function follow(media, time) {
  if (media.seeking || media.ended || media.error) return;
  const behind = time - media.currentTime;
  const keepsPace = Math.abs(behind) < IN_STEP_SECONDS || (media.volume > 0 && !media.muted);
  if (Math.abs(behind) > LOST_SECONDS) media.currentTime = time;
  else media.playbackRate = keepsPace ? 1 : 1 + clamp(CATCH_UP_PER_SECOND * behind, -0.4, 0.6);
  if (media.paused) start(media);
}

// A start that is interrupted is no failure, and a real one is reported by the error event.
const start = (media) => media.play().catch(() => {});
const isReady = (media) => media.error || media.ended || (!media.seeking && media.readyState >= media.HAVE_FUTURE_DATA);
const wait = () => new Promise((resume) => setTimeout(resume, TICK_MILLISECONDS));

function halt() {
  attempt += 1;
  running = [];
  for (const media of [picture, track, ...streams]) media.pause();
}

/** Nothing starts until everything is ready, so that the first syllable is heard. */
async function run() {
  halt();
  const [mine, wanted] = [attempt, sources()];
  for (const media of wanted) Object.assign(media, { currentTime: state.time, playbackRate: 1 });
  while (mine === attempt && !wanted.every(isReady)) await wait();
  if (mine !== attempt) return;
  running = wanted;
  mix(state.time);
  for (const media of running) start(media);
  // By a timer, as animation frames stop in a hidden tab.
  while (mine === attempt) {
    const [leader, ...followers] = running;
    if (leader.paused || leader.error || leader.currentTime >= stopAt) return pause();
    mix(leader.currentTime);
    for (const media of followers) follow(media, leader.currentTime);
    await wait();
  }
}

const now = () => Math.min(running[0]?.currentTime ?? state.time, seconds);

function animate() {
  if (running.length) update({ time: now() });
  requestAnimationFrame(() => state.playing && animate());
}

export function play(from = now(), until = Infinity) {
  const wasPlaying = state.playing;
  stopAt = until;
  halt();
  update({ time: from > seconds - 0.05 ? 0 : Math.max(from, 0), playing: true });
  run();
  if (!wasPlaying) animate();
}

export function pause() {
  const time = now();
  halt();
  update({ time, playing: false });
}

export const togglePlay = () => (state.playing ? pause() : play());

export function seek(time) {
  const target = clamp(time, 0, seconds);
  if (state.playing && target < seconds - 0.05) return play(target);
  halt();
  picture.currentTime = target;
  update({ time: target, playing: false });
}

/** Switches to one person, or with null to everyone. */
export function listen(label) {
  update({ time: now(), listening: label });
  if (state.playing) play(state.time, stopAt);
}

export function toggleListening(label) {
  listen(state.listening === label ? null : label);
  if (state.listening && !state.playing) play();
}

/** Plays a stretch in one person's voice, with a little on both sides. */
export function playStretch({ label, start: from, end = Infinity }) {
  update({ listening: speakerOf(label) ? label : null });
  play(from - LEAD_SECONDS, end + LEAD_SECONDS);
}

export function setUpPlayer() {
  load(picture, result.preview);
  // Speeds change only while nothing is heard, and keeping the pitch would make them change late.
  for (const media of [picture, ...streams]) media.preservesPitch = false;
  picture.onclick = byId("play").onclick = togglePlay;
  byId("everyone").onclick = () => listen(null);
  watch(["diarization", "handedOver"], () => {
    if (state.playing && sources().length !== running.length) play(now(), stopAt);
  });
  watch(["playing"], () => byId("play").replaceChildren(state.playing ? "Pause" : "Play"));
  watch(["listening", "diarization"], () => byId("everyone").setAttribute("aria-pressed", !state.listening));
}
