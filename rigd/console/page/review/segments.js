// Stretches of an episode: those that a reviewer marks, and those that rigd found by itself.

import { fill, h, select, update } from "../shared/dom.js";
import { clock, words } from "../shared/format.js";
import { actionButton, blurOnEnter } from "../shared/keys.js";
import { toast } from "../shared/toast.js";

const KINDS = ["recovery", "intervention", "subtask", "mistake", "idle"];

const isFound = ({ kind }) => kind === "stall" || kind.startsWith("gripper_");
const isSame = (a, b) => ["kind", "start_ns", "stop_ns", "text"].every((key) => a[key] === b[key]);

export class Segments {
  #kind = select(
    KINDS.map((kind) => [kind, words(kind)]),
    {
      ariaLabel: "Kind of segment",
      onchange: () => this.#kind.blur(),
    },
  );
  #text = h("input", {
    placeholder: "What happens",
    ariaLabel: "Text of the segment",
    onkeydown: blurOnEnter,
  });
  #buttons = h(".choices");
  #list = h("ul.segments");
  #fromS = null;
  element = h(
    ".field",
    h("span", "Segments"),
    this.#list,
    h(".row", this.#kind, this.#text),
    this.#buttons,
  );

  /** `change` takes a function from the latest `meta` to the labels that change. */
  constructor(player, change) {
    this.player = player;
    this.change = change;
  }

  actions() {
    const from = this.#fromS === null ? "From here" : `From ${clock(this.#fromS, 1)}`;
    return [
      { key: "i", label: from, pressed: this.#fromS !== null, run: () => this.#begin() },
      { key: "o", label: "To here", run: () => this.#end() },
    ];
  }

  render(meta) {
    this.meta = meta;
    const marked = meta.segments.filter((segment) => !isFound(segment));
    update(this.#buttons, this.actions().map(actionButton));
    fill(
      this.#list,
      marked.map((segment) => this.#row(segment)),
    );
    const found = Map.groupBy(meta.segments.filter(isFound), (s) => `${s.stream} ${s.joint}`);
    const lanes = [marked, ...found.values()].filter((lane) => lane.length);
    fill(
      this.player.lanes,
      lanes.map((lane) =>
        h(
          ".lane",
          lane.map((segment) => this.#bar(segment)),
        ),
      ),
      meta.marks.map(({ time_ns, text }) =>
        h("span.mark", {
          title: text ? `Mark: ${text}` : "Mark",
          style: { left: this.#share(time_ns - meta.start_ns) },
        }),
      ),
    );
  }

  #begin() {
    this.#fromS = this.player.timeS;
    this.render(this.meta);
  }

  async #end() {
    if (this.#fromS === null || this.#fromS === this.player.timeS) {
      return toast("Press I where the segment begins, and then O where it ends.");
    }
    const [start_ns, stop_ns] = [this.#fromS, this.player.timeS]
      .sort((a, b) => a - b)
      .map((timeS) => this.meta.start_ns + Math.round(timeS * 1e9));
    const segment = { start_ns, stop_ns, kind: this.#kind.value, text: this.#text.value.trim() };
    if (!(await this.change(({ segments }) => ({ segments: [...segments, segment] })))) return;
    [this.#fromS, this.#text.value] = [null, ""];
    this.render(this.meta);
  }

  #row(segment) {
    const [fromS, toS] = [segment.start_ns, segment.stop_ns].map(
      (ns) => (ns - this.meta.start_ns) / 1e9,
    );
    const remove = () =>
      this.change((meta) => ({ segments: meta.segments.filter((s) => !isSame(s, segment)) }));
    return h(
      "li",
      h(
        "button.plain",
        { onclick: () => this.player.seek(fromS) },
        `${clock(fromS, 1)}–${clock(toS, 1)}`,
      ),
      h("span", h("b", words(segment.kind)), ` ${segment.text}`),
      h("button.plain", { ariaLabel: `Remove ${segment.kind}`, onclick: remove }, "Remove"),
    );
  }

  #bar(segment) {
    const { kind, start_ns, stop_ns } = segment;
    const style = {
      left: this.#share(start_ns - this.meta.start_ns),
      width: this.#share(stop_ns - start_ns),
    };
    const onclick = () => this.player.seek((start_ns - this.meta.start_ns) / 1e9);
    const properties = { style, onclick, title: words(kind), dataset: { kind } };
    return h(isFound(segment) ? "span.found" : "span", properties, h("b", words(kind)));
  }

  #share(ns) {
    return `${ns / 1e7 / this.player.durationS}%`;
  }
}
