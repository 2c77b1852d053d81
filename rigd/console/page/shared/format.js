// Numbers and names, as people read them.

import { h } from "./dom.js";

export const SKEW_REASONS = {
  still: "no motion",
  imprecise: "imprecise",
  unexplained: "unexplained",
  no_evidence: "not measured",
};

export function clock(seconds, decimals = 0) {
  const whole = Math.floor(seconds * 10 ** decimals) / 10 ** decimals;
  const rest = (whole % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return `${Math.floor(whole / 60)}:${rest}`;
}

export function signed(number, decimals = 1) {
  const size = Math.abs(number).toFixed(decimals);
  return `${number < 0 && Number(size) ? "−" : "+"}${size}`;
}

export function percent(share) {
  return `${Math.round(share * 100)}%`;
}

export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function words(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function when(iso) {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  return new Date(iso).toLocaleString([], { ...parts, second: "2-digit", hourCycle: "h23" });
}

/** A sentence of rigd's, with the commands between its backticks set as code. */
export function prose(text) {
  return text.split(/`(rigd [^`]*)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

export function skewFigure({ skew_ms, interval_ms }) {
  if (skew_ms === null) return null;
  const half = (interval_ms[1] - interval_ms[0]) / 2;
  return h("span.figure", h("b", signed(skew_ms)), ` ±${half.toFixed(1)} ms`);
}
