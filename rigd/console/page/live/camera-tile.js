// A camera in Record: its picture, its skew now, and its skew over the last minute.

import { h, update } from "../shared/dom.js";
import { SKEW_REASONS, skewFigure } from "../shared/format.js";
import { badge, VERDICT_TONES } from "../shared/icons.js";
import { SkewChart } from "../shared/skew-chart.js";
import { Preview } from "./preview.js";

const HISTORY_S = 60;
const PERIOD_S = 0.5;
const GAP_S = 3;
const SILENT = { skew_ms: null, interval_ms: null, verdict: "unknown", reason: "no_evidence" };
const VIEWS = {
  moved: ["bad", "warning", "Moved"],
  shaken: ["warn", "warning", "Shaken"],
  unknown: ["warn", "unknown", "New view"],
};

export class CameraTile {
  #points = [];
  #reading = h(".reading");
  #chart = new SkewChart([-HISTORY_S, 0], () => ({ show: false }));

  constructor(name) {
    this.name = name;
    this.preview = new Preview(name);
    this.element = h("section.tile", this.preview.element, this.#reading, this.#chart.element);
    this.element.dataset.camera = name;
  }

  showPicture(...picture) {
    this.preview.showPicture(...picture);
  }

  render(status) {
    // The last estimate outlives a camera that has stopped.
    const camera = {
      ...status.cameras[this.name],
      ...(!status.streams[this.name]?.flowing && SILENT),
    };
    const steps = status.take ? [] : (status.card?.reset_steps ?? []);
    this.preview.zones = steps.filter((s) => s.camera === this.name).flatMap((s) => s.zones);
    this.preview.tag(camera.view in VIEWS && badge(...VIEWS[camera.view]));
    this.element.dataset.alert = camera.verdict === "fail" || camera.view === "moved";

    const verdicts = { pass: "in limit", fail: "over limit", unknown: SKEW_REASONS[camera.reason] };
    const tone = camera.reason === "still" ? "quiet" : VERDICT_TONES[camera.verdict];
    update(
      this.#reading,
      h("span", h("span.label", "Skew"), skewFigure(camera) ?? h("span.figure", h("b", "–"))),
      badge(tone, camera.verdict, verdicts[camera.verdict]),
    );
    this.#plot(camera);
  }

  #plot(camera) {
    const nowS = performance.now() / 1000;
    const sinceS = nowS - (this.#points.at(-1)?.atS ?? -Infinity);
    if (sinceS < PERIOD_S) return;
    if (sinceS > GAP_S) this.#points.push({ atS: nowS - PERIOD_S, skew_ms: null });
    this.#points = [...this.#points, { ...camera, atS: nowS }].filter(
      (p) => p.atS > nowS - HISTORY_S,
    );
    const points = this.#points.map((point) => ({ ...point, time_s: point.atS - nowS }));
    this.#chart.draw(points, camera.limit_ms);
  }
}
