// The banner that shows the station's state in large letters.

import { h, meter, update } from "../shared/dom.js";
import { clock, percent, prose } from "../shared/format.js";
import { icon } from "../shared/icons.js";

const FAR_LIMIT_S = 600; // A longer one is only there to end a forgotten take.

export class Banner {
  #state = h(".state", { role: "status" });
  #detail = h(".detail");
  #aside = h(".aside");
  element = h("section.banner", this.#state, this.#detail, this.#aside);

  render({ tone, shape, word, text, figure, share }) {
    this.element.dataset.tone = tone;
    update(this.#state, icon(shape), h("h1", word));
    update(this.#detail, text && h("p", prose(text)), share !== undefined && meter(share));
    update(this.#aside, figure);
  }
}

export function describe({ status, problem }) {
  if (!status) {
    const text = problem && `${problem} This page keeps trying.`;
    return { tone: "quiet", shape: "offline", word: problem ? "Offline" : "Connecting", text };
  }
  const { take, check, reasons } = status;
  switch (status.state) {
    case "recording":
      return take.lost
        ? { tone: "alarm", shape: "stop", word: "Stop", text: `This take is lost. ${take.lost}` }
        : { tone: "recording", shape: "recording", word: "Recording", ...timing(take) };
    case "ready":
      return {
        tone: "good",
        shape: "play",
        word: "Ready",
        text: status.awaits_label
          ? "Time ran out. Say how that take went: S or F."
          : "Tap the pedal, or press Space.",
      };
    case "blocked":
      return { tone: "warn", shape: "warning", word: "Blocked", text: reasons[0] };
    case "checking": {
      const { text, progress = 0 } = check.prompt ?? {};
      const figures = { figure: percent(progress), share: progress };
      return { tone: "info", shape: "waiting", word: "Checking", text, ...figures };
    }
    case "idle":
      return { tone: "quiet", shape: "person", word: "No shift", text: "Sign in to begin." };
    default:
      return { tone: "quiet", shape: "waiting", word: "Starting", text: "Opening the devices." };
  }
}

function timing({ elapsed_s, time_limit_s }) {
  const limit = { text: `Stops at ${clock(time_limit_s)}`, share: elapsed_s / time_limit_s };
  return { figure: clock(elapsed_s), ...(time_limit_s <= FAR_LIMIT_S && limit) };
}
