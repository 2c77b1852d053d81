// All cameras and plots of one episode, on one clock.

import { h, select, update } from "../shared/dom.js";
import { clock } from "../shared/format.js";
import { actionButton } from "../shared/keys.js";
import { Plots } from "./plots.js";
import { Screen } from "./screen.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const MOST_IN_A_ROW = 4;

export class Player {
  timeS = 0;
  lanes = h(".lanes");
  #isPlaying = false;
  #time = h("span.time");
  #buttons = h("span.buttons");
  #speed = select(
    SPEEDS.map((speed) => [speed, `${speed}×`]),
    {
      value: 1,
      ariaLabel: "Speed",
      onchange: () => this.#speed.blur(),
    },
  );
  #frame;
  #shown = "";

  constructor(playback) {
    this.durationS = playback.duration_s;
    this.screens = playback.cameras.map((camera) => new Screen(playback.id, camera));
    this.plots = new Plots(playback, (timeS) => this.seek(timeS));
    this.slider = h("input", { type: "range", step: "any", min: 0, max: this.durationS, value: 0 });
    this.slider.ariaLabel = "Time";
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    const screens = h(
      ".screens",
      this.screens.map((screen) => screen.element),
    );
    const rows = Math.ceil(this.screens.length / MOST_IN_A_ROW) || 1;
    screens.style.setProperty("--columns", Math.max(2, Math.ceil(this.screens.length / rows)));
    this.element = h(
      ".player",
      screens,
      h(".transport", this.#buttons, this.#speed, this.#time),
      h(".timeline", this.slider, this.lanes),
      this.plots.element,
    );
    this.#tick(performance.now(), performance.now());
  }

  actions() {
    return [
      {
        key: " ",
        label: this.#isPlaying ? "Pause" : "Play",
        primary: true,
        run: () => this.#toggle(),
      },
      { key: "arrowleft", label: "Frame", repeats: true, run: () => this.#step(-1) },
      { key: "arrowright", label: "Frame", repeats: true, run: () => this.#step(1) },
    ];
  }

  seek(timeS) {
    this.timeS = Math.min(this.durationS, Math.max(0, timeS));
  }

  destroy() {
    cancelAnimationFrame(this.#frame);
    for (const part of [this.plots, ...this.screens]) part.destroy();
  }

  #toggle() {
    if (this.timeS >= this.durationS) this.timeS = 0;
    this.#isPlaying = !this.#isPlaying;
  }

  #step(frames) {
    this.#isPlaying = false;
    const screen = this.screens.find(({ camera }) => camera.times_s.length);
    this.seek(
      screen?.camera.times_s[screen.indexAt(this.timeS) + frames] ?? this.timeS + frames / 30,
    );
  }

  #tick(earlierMs, nowMs) {
    // The clock waits for the slowest video, so that they stay in step.
    const runs = this.#isPlaying && !this.screens.some((screen) => screen.isWaiting);
    const speed = this.#isPlaying ? Number(this.#speed.value) : 0;
    if (runs) this.seek(this.timeS + (speed * Math.max(0, nowMs - earlierMs)) / 1000);
    if (this.timeS >= this.durationS) this.#isPlaying = false;
    for (const screen of this.screens) screen.follow(this.timeS, speed);
    if (this.#shown !== `${this.timeS} ${this.#isPlaying}`) this.#show();
    this.#frame = requestAnimationFrame((nextMs) => this.#tick(nowMs, nextMs));
  }

  #show() {
    this.#shown = `${this.timeS} ${this.#isPlaying}`;
    this.slider.value = this.timeS;
    this.element.style.setProperty("--played", `${(100 * this.timeS) / this.durationS || 0}%`);
    update(this.#time, h("b", clock(this.timeS, 2)), ` / ${clock(this.durationS, 2)}`);
    update(this.#buttons, this.actions().map(actionButton));
  }
}
