// A uPlot chart that fills its element, and takes its colours and sizes from the style sheet.

import { h } from "./dom.js";

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function rem() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}

export function axis(options) {
  return {
    stroke: colour("quiet"),
    font: `500 ${Math.round(rem() * 0.85)}px Inter, sans-serif`,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...options,
  };
}

export class Chart {
  element = h(".chart");
  overlays = []; // Elements to lay over the plotting area.
  #plot = null;

  constructor(options, data) {
    this.data = data;
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      const { width, height } = contentRect;
      if (!width || !height) return;
      const fixed = { width, height, legend: { show: false }, cursor: { show: false } };
      this.#plot?.destroy();
      this.#plot = new uPlot({ ...options(), ...fixed }, this.data, this.element);
      this.#plot.over.append(...this.overlays);
    });
    this.observer.observe(this.element);
  }

  setData(data) {
    this.data = data;
    this.#plot?.setData(data);
  }

  destroy() {
    this.observer.disconnect();
    this.#plot?.destroy();
  }
}
