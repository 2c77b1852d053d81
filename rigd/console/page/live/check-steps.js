// The shift check's steps so far, each with what it found.

import { h } from "../shared/dom.js";
import { prose, words } from "../shared/format.js";
import { icon, VERDICT_TONES } from "../shared/icons.js";

const TITLES = {
  devices: "Devices and disk",
  latency: "Camera latency",
  sync: "Sync event",
  view: "Reference pictures",
  geometry: "Board sweep",
  rest: "Arms at rest",
};
const WORST_FIRST = ["fail", "unknown", "pass", "off"];
const VERDICTS = { pass: "Passed", fail: "Failed", unknown: "Undecided", off: "Off" };
const ENDED_BY_A_MOVE = ["view", "geometry"];

/** The last check's results. What it found of a camera that has moved since no longer holds. */
export function currentResults({ check, cameras }) {
  return (check?.results ?? []).map((result) => {
    const { part, subject } = result;
    const hasMoved = check.verdict === "pass" && cameras[subject]?.view === "moved";
    if (!(hasMoved && ENDED_BY_A_MOVE.includes(part))) return result;
    const message = `Camera ${subject} has moved since.`;
    return { part, subject, verdict: "fail", message, figures: { cause: "moved" } };
  });
}

/** The list of steps. `again(part)` repeats one, and is null while that cannot be done. */
export function checkSteps({ check, cameras }, again) {
  if (!check) return [];
  const all = currentResults({ check, cameras });
  const parts = [...new Set([...all.map((result) => result.part), check.part])];
  return parts.filter(Boolean).map((part) => {
    const results = all.filter((result) => result.part === part);
    const verdict = WORST_FIRST.find((each) => results.some((result) => result.verdict === each));
    // A camera's good news is under its picture.
    const isNews = ({ verdict, subject }) => verdict !== "pass" || !(subject in cameras);
    const told = results.flatMap((result) => [isNews(result) && result.message, result.warning]);
    const title = TITLES[part] ?? words(part);
    return h(
      "li",
      { dataset: { tone: VERDICT_TONES[verdict] ?? "info", part } },
      icon(verdict ?? "waiting"),
      h("h3", title),
      h("span.outcome", VERDICTS[verdict] ?? "Now"),
      again &&
        h(
          "button.plain",
          { type: "button", ariaLabel: `Repeat: ${title}`, onclick: () => again(part) },
          "Repeat",
        ),
      [...new Set(told.filter(Boolean))].map((text) => h("p", prose(text))),
    );
  });
}
