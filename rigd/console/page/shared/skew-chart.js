// A camera's skew over time: the estimate, its 95% interval, and the limit on both sides.

import { axis, Chart, colour, rem } from "./chart.js";
import { signed } from "./format.js";

const HEADROOM = 1.5; // The limit stays at the same height until the skew leaves the plot.

/** A chart of points { time_s, skew_ms, interval_ms }. `timeAxis` has uPlot's options. */
export class SkewChart extends Chart {
  limitMs = 0;

  constructor(rangeS, timeAxis) {
    super(() => this.#options(rangeS, timeAxis()), [[], [], [], []]);
  }

  draw(points, limitMs) {
    this.limitMs = limitMs;
    this.setData([
      points.map((point) => point.time_s),
      points.map((point) => point.skew_ms),
      points.map((point) => point.interval_ms?.[1] ?? null),
      points.map((point) => point.interval_ms?.[0] ?? null),
    ]);
  }

  #options(rangeS, timeAxis) {
    const edge = { stroke: "transparent", points: { show: false } };
    return {
      padding: [rem() * 0.5, rem(), timeAxis.show === false ? rem() * 0.5 : 0, 0],
      scales: { x: { time: false, range: rangeS }, y: { range: () => this.#rangeMs() } },
      axes: [
        axis(timeAxis),
        axis({
          size: rem() * 3.2,
          splits: () => this.#splitsMs(),
          values: (_, splits) => splits.map((ms) => (ms ? signed(ms, ms % 1 ? 1 : 0) : "0")),
        }),
      ],
      series: [
        {},
        { stroke: colour("ink"), width: rem() / 7, points: { show: false } },
        edge,
        edge,
      ],
      bands: [{ series: [2, 3], fill: `${colour("info")}59` }],
      hooks: { drawAxes: [(plot) => this.#drawLimits(plot)] },
    };
  }

  #rangeMs() {
    const skews = this.data[1].filter((ms) => ms !== null).map((ms) => ms * 1.25);
    const reach = this.limitMs * HEADROOM || 1;
    return [Math.min(-reach, ...skews), Math.max(reach, ...skews)];
  }

  #splitsMs() {
    const [low, high] = this.#rangeMs();
    const share = this.limitMs / (high - low);
    if (share < 0.1) return [Math.round(low * 0.8), Math.round(high * 0.8)];
    return share < 0.25 ? [-this.limitMs, this.limitMs] : [-this.limitMs, 0, this.limitMs];
  }

  #drawLimits(plot) {
    const { ctx, bbox } = plot;
    const [top, bottom] = [this.limitMs, -this.limitMs].map((ms) => plot.valToPos(ms, "y", true));
    ctx.save();
    ctx.fillStyle = `${colour("bad")}17`;
    ctx.fillRect(bbox.left, bbox.top, bbox.width, top - bbox.top);
    ctx.fillRect(bbox.left, bottom, bbox.width, bbox.top + bbox.height - bottom);
    ctx.strokeStyle = colour("bad");
    ctx.lineWidth = 1.5 * devicePixelRatio;
    ctx.setLineDash([6 * devicePixelRatio, 5 * devicePixelRatio]);
    ctx.beginPath();
    for (const y of [top, bottom]) {
      ctx.moveTo(bbox.left, y);
      ctx.lineTo(bbox.left + bbox.width, y);
    }
    ctx.stroke();
    ctx.restore();
  }
}
