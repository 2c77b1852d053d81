// One passing message, for what could not be done.

import { fill } from "./dom.js";
import { prose } from "./format.js";

const SHOWN_MS = 6000;
let timer;

export function toast(text, tone = "warn") {
  const element = document.querySelector("#toast");
  fill(element, prose(text));
  element.dataset.tone = tone;
  element.hidden = false;
  clearTimeout(timer);
  timer = setTimeout(() => (element.hidden = true), SHOWN_MS);
}

/** Resolves to undefined, after saying why, if the promise is rejected. */
export function orToast(promise) {
  return promise.catch((error) => toast(error.message));
}
