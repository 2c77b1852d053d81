// A camera in Shift check: where it has seen the board, and what the check found.

import { h, update } from "../shared/dom.js";
import { percent, signed, words } from "../shared/format.js";
import { badge } from "../shared/icons.js";
import { currentResults } from "./check-steps.js";
import { Preview } from "./preview.js";

const CAUSES = {
  moved: "This camera moved",
  suspect: "May have moved",
  lens: "Its lens changed",
  swapped: "Swapped with another",
  replaced: "Another camera",
  arm: "The arm has shifted",
  kinematics: "The arm does not fit",
};
const FIGURES = [
  ["latency_ms", "Latency", " ms", 1],
  ["reprojection_px", "Reprojection", " px", 2],
  ["moved_mm", "Moved", " mm", 1],
  ["moved_deg", "Turned", "°", 2],
];

export class CheckTile {
  #figures = h("dl.figures");
  #corners = 0;

  constructor(name) {
    this.name = name;
    this.preview = new Preview(name);
    this.element = h("section.tile", this.preview.element, this.#figures);
    this.element.dataset.camera = name;
  }

  showPicture(bitmap, corners, takenMs) {
    this.#corners = corners.length;
    this.preview.showPicture(bitmap, corners, takenMs);
  }

  render({ check, cameras }) {
    const results = currentResults({ check, cameras }).filter(
      ({ subject }) => subject === this.name,
    );
    const failure = results.find((result) => result.verdict === "fail");
    const hasMoved = cameras[this.name].view === "moved" && !check?.prompt;
    const alert = failure
      ? (CAUSES[failure.figures.cause] ?? `${words(failure.part)} failed`)
      : hasMoved && CAUSES.moved;
    const coverage = (this.preview.coverage = check?.prompt?.coverage[this.name]);
    this.element.dataset.alert = Boolean(alert);
    this.preview.tag(alert ? badge("bad", "warning", alert) : coverage && this.#sighting());
    update(this.#figures, figures(results, cameras[this.name]), coverage && covered(coverage));
  }

  #sighting() {
    return this.#corners && this.preview.isLive
      ? badge("good", "pass", `${this.#corners} corners`)
      : badge("quiet", "off", "no board");
  }
}

function figures(results, { latency_ms }) {
  const now = Object.assign({ latency_ms }, ...results.map((result) => result.figures));
  const before = Object.assign({}, ...results.map((result) => result.previous_figures));
  return FIGURES.filter(([key]) => typeof now[key] === "number").map(
    ([key, label, unit, decimals]) => {
      const change = typeof before[key] === "number" && signed(now[key] - before[key], decimals);
      return figure(label, now[key].toFixed(decimals) + unit, change && `${change} since last`);
    },
  );
}

function covered(rows) {
  const cells = rows.flat();
  return figure("Covered", percent(cells.filter(Boolean).length / cells.length));
}

function figure(label, value, note) {
  return h("", h("dt.label", label), h("dd", value), note && h("dd.quiet", note));
}
