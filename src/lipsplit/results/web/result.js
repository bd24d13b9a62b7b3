// The result as it was saved, and its times.

import { byId, clamp } from "lipsplit/dom.js";

export const result = JSON.parse(byId("result").textContent);
export const { seconds } = result.input;
export const { frameRate } = result.rules;
export const NOBODY = -1;

export const frameAt = (time) => clamp(Math.floor(time * frameRate), 0, result.frames - 1);
export const timeOf = (frame) => Math.min(frame / frameRate, seconds);
/** The edge between two frames that is nearest to a time. */
export const edgeAt = (time) => (time > seconds - 0.001 ? result.frames : Math.max(Math.round(time * frameRate), 0));

/** As 1:03.2, or 1:01:03.2. */
export function clock(time, decimals = 0) {
  const ticks = Math.round(time * 10 ** decimals);
  const whole = Math.floor(ticks / 10 ** decimals);
  const padded = (number, digits = 2) => String(number).padStart(digits, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padded(minutes % 60)}`;
  return `${start}:${padded(whole % 60)}${decimals ? `.${padded(ticks % 10 ** decimals, decimals)}` : ""}`;
}

/** The inverse of `clock`, or NaN. */
export function parseClock(text) {
  if (!/^(\d+:){0,2}\d+([.,]\d*)?$/.test(text.trim())) return Number.NaN;
  const parts = text.replace(",", ".").split(":");
  return parts.reduce((sum, part) => 60 * sum + Number(part), 0);
}

/** One array for each stream, with a value for each frame. */
export function perFrame(name) {
  return result.runs[name].map((runs) => {
    const values = new Int16Array(result.frames);
    for (let index = 0, start = 0; index < runs.length; index += 2) {
      values.fill(runs[index], start, start + runs[index + 1]);
      start += runs[index + 1];
    }
    return values;
  });
}
