// An episode's joints, one plot for each arm, and its skew, one plot for each camera.

import { axis, Chart, colour, rem } from "../shared/chart.js";
import { h } from "../shared/dom.js";
import { count, SKEW_REASONS, signed, skewFigure } from "../shared/format.js";
import { SkewChart } from "../shared/skew-chart.js";

const JOINT_COLOURS = 8;
const GUTTER_REM = 4.5; // The style sheet indents the timeline by as much.
const DASHES = { state: [], command: [6, 4], leader: [2, 4] };

export class Plots {
  #charts = [];

  constructor(playback, seek) {
    this.playback = playback;
    this.seek = seek;
    const arms = Map.groupBy(playback.joints, (stream) => stream.arm);
    this.element = h(
      ".plots",
      [...arms].map(([arm, streams]) => this.#arm(arm, streams)),
      h(
        ".skews",
        playback.cameras.map((camera) => this.#skew(camera)),
      ),
    );
  }

  destroy() {
    for (const chart of this.#charts) chart.destroy();
  }

  #arm(arm, all) {
    const followers = all.filter((stream) => stream.role !== "leader");
    const streams = followers.length ? followers : all;
    const lines = streams.flatMap(({ role, names, units, positions }) =>
      names.map((name, index) => ({ name, role, unit: units[index], values: positions[index] })),
    );
    const names = [...new Set(lines.map((line) => line.name))];
    const colourOf = (name) => colour(`joint-${names.indexOf(name) % JOINT_COLOURS}`);
    const data = (only) => [
      this.playback.joint_times_s,
      ...lines.map(({ name, values }) => (only && name !== only ? values.map(() => null) : values)),
    ];
    const chart = new Chart(() => this.#armOptions(lines, colourOf), data());
    const buttons = names.map((name) => {
      const onclick = ({ currentTarget: button }) => {
        const isAlone = button.ariaPressed !== "true";
        for (const each of buttons) each.ariaPressed = isAlone && each === button;
        chart.setData(data(isAlone && name));
      };
      const swatch = h("i", { style: { background: colourOf(name) } });
      return h("button.plain", { type: "button", title: "Show it alone", onclick }, swatch, name);
    });
    const roles = streams.length > 1 ? "solid is state, dashed is command" : streams[0].role;
    const heading = h(".heading", h("span.label", `Arm ${arm}`), h("span.quiet", roles));
    return h("section.plot.joints", heading, this.#adopt(chart), h(".legend", buttons));
  }

  /** The options of an arm's plot. Each unit has a scale, and the first two have an axis. */
  #armOptions(lines, colourOf) {
    const units = [...new Set(lines.map((line) => line.unit))];
    const unitAxes = units.slice(0, 2).map((unit, index) =>
      axis({
        scale: `unit ${unit}`,
        side: index ? 1 : 3,
        size: rem() * (GUTTER_REM - 1),
        label: unit,
        labelSize: rem(),
        labelFont: axis().font,
        ...(index ? { grid: { show: false } } : {}),
      }),
    );
    const series = lines.map(({ name, role, unit }) => ({
      scale: `unit ${unit}`,
      stroke: colourOf(name),
      width: role === "state" ? 2 : 1,
      dash: DASHES[role],
      points: { show: false },
    }));
    return {
      padding: [rem() / 2, units.length > 1 ? 0 : rem() * GUTTER_REM, 0, 0],
      scales: { x: { time: false, range: [0, this.playback.duration_s] } },
      axes: [axis(timeAxis()), ...unitAxes],
      series: [{}, ...series],
    };
  }

  #skew(camera) {
    const { name, skew, skews, limit_ms } = camera;
    const chart = new SkewChart([0, this.playback.duration_s], timeAxis);
    chart.draw(skews, limit_ms);
    const figure = skewFigure(skew) ?? h("span.quiet", SKEW_REASONS[skew.reason] ?? "changed");
    const heading = h(".heading", h("span.label", `Skew of ${name}`), figure);
    return h("section.plot", heading, this.#adopt(chart), timingFacts(camera));
  }

  /** Gives a chart the playhead, and lets a click or a drag on it seek. */
  #adopt(chart) {
    const seek = ({ buttons, clientX, currentTarget }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      if (buttons === 1) this.seek(((clientX - left) / width) * this.playback.duration_s);
    };
    chart.overlays = [h(".playhead", { onpointerdown: seek, onpointermove: seek })];
    this.#charts.push(chart);
    return chart.element;
  }
}

/** Which estimator gave a camera's skew, and what was taken out of its time. */
function timingFacts({ skew, correction, why_no_model }) {
  const model = skew.method === "rigid" ? "the learned rig" : "no model of the rig";
  return h(
    "p.quiet",
    skew.skew_ms !== null && [`Timed with ${model}. `, why_no_model && `${why_no_model} `],
    correction ? corrected(correction) : "Not corrected.",
  );
}

function corrected({ id, skew_ms, source, episodes }) {
  const from = { pooled: `${count(episodes, "take")}, pooled`, check: "a shift check" }[source];
  return [h("b", `Corrected by ${signed(skew_ms)} ms`), `, from ${from ?? "a person"} (${id}).`];
}

function timeAxis() {
  const values = (_, splits) => splits.map((seconds) => `${seconds} s`);
  return { size: rem() * 1.6, gap: 0, space: rem() * 4, values };
}
