// Icons, badges and notices. Every state has a shape and a word as well as a colour.

import { h, svg } from "./dom.js";

const RING = "M12 2a10 10 0 1 0 0 20 10 10 0 0 0 0-20";
const STROKES = {
  pass: "M4.5 12.5l5 5 10-11",
  fail: "M5.5 5.5l13 13M18.5 5.5l-13 13",
  unknown: "M8 8.5a4 4 0 1 1 6 3.5c-1.3.7-2 1.5-2 3M12 19.5v.1",
  warning: "M12 3L2 20.5h20zM12 10v4.5M12 17.4v.1",
  flag: "M5 22V3h14l-3 5 3 5H5",
  waiting: `${RING}M12 6.5V12l3.5 2`,
  stop: "M8 2h8l6 6v8l-6 6H8l-6-6V8zM7.5 12h9",
  off: "M6 12h12",
  person: "M12 3a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 21a8 6.5 0 0 1 16 0",
  offline: `${RING}M5 5l14 14`,
  sound: "M3 9v6h4l5 4V5L7 9zM16 9a4 4 0 0 1 0 6M19 6a8 8 0 0 1 0 12",
  muted: "M3 9v6h4l5 4V5L7 9zM16.5 9.5l5 5M21.5 9.5l-5 5",
};
const FILLS = {
  play: "M6 3.5v17L20.5 12z",
  recording: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17",
};
export const VERDICT_TONES = { pass: "good", fail: "bad", unknown: "warn", off: "quiet" };

export function icon(name) {
  const kind = name in FILLS ? "icon filled" : "icon";
  const path = svg("path", { d: FILLS[name] ?? STROKES[name] });
  return svg("svg", { viewBox: "0 0 24 24", class: kind, "aria-hidden": true }, path);
}

export function badge(tone, iconName, text) {
  return h("span.badge", { dataset: { tone } }, icon(iconName), text);
}

export function notice(tone, iconName, ...content) {
  return h(".notice", { dataset: { tone } }, icon(iconName), h("", ...content));
}
