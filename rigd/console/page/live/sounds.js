// Plays each new announcement's tune. They are the tunes of the station's own speaker.

import { h, update } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const LOUDNESS = 0.4;
const FADE_S = 0.005;
const REST_S = 0.12;

export class Sounds {
  button = h("button.plain", { type: "button", onclick: () => this.#toggle() });
  #audio = new AudioContext();
  #isOn = localStorage.getItem("sound") !== "off";
  #freeAtS = 0;

  constructor(tunes) {
    this.tunes = tunes;
    // Browsers keep a page silent until somebody has used it.
    for (const type of ["keydown", "click"]) addEventListener(type, () => this.#audio.resume());
    this.#audio.onstatechange = () => this.#show();
    this.#show();
  }

  /** Plays what is new. What happened while the page was away is not played late. */
  announce(status, earlier) {
    if (!status || status.processes.rigd !== earlier?.processes.rigd) return;
    const heard = earlier.announcements.at(-1)?.number ?? 0;
    for (const { number, kind } of status.announcements) {
      if (number > heard && kind in this.tunes) this.#play(this.tunes[kind]);
    }
  }

  #play(tune) {
    if (!this.#isOn || this.#audio.state !== "running") return;
    let atS = Math.max(this.#audio.currentTime, this.#freeAtS);
    for (const [pitchHz, lengthS] of tune) {
      if (pitchHz) this.#note(pitchHz, atS, lengthS);
      atS += lengthS;
    }
    this.#freeAtS = atS + REST_S;
  }

  #note(frequency, atS, lengthS) {
    const tone = new OscillatorNode(this.#audio, { frequency });
    const volume = new GainNode(this.#audio, { gain: 0 });
    volume.gain
      .setValueAtTime(0, atS)
      .linearRampToValueAtTime(LOUDNESS, atS + FADE_S)
      .setValueAtTime(LOUDNESS, atS + lengthS - FADE_S)
      .linearRampToValueAtTime(0, atS + lengthS);
    tone.connect(volume).connect(this.#audio.destination);
    tone.start(atS);
    tone.stop(atS + lengthS);
  }

  #toggle() {
    this.#isOn = !this.#isOn || this.#audio.state !== "running";
    localStorage.setItem("sound", this.#isOn ? "on" : "off");
    this.#show();
  }

  #show() {
    const isRunning = this.#audio.state === "running";
    const text = !this.#isOn ? "Sound off" : isRunning ? "Sound on" : "Press a key for sound";
    update(this.button, icon(this.#isOn && isRunning ? "sound" : "muted"), text);
  }
}
