// The label form. Each change is saved at once, and only what changed is sent.

import { get, post } from "../shared/api.js";
import { field, h, update } from "../shared/dom.js";
import { signed, when, words } from "../shared/format.js";
import { blurOnEnter } from "../shared/keys.js";
import { orToast } from "../shared/toast.js";
import { outcomeActions, outcomeButtons } from "./outcome.js";
import { Segments } from "./segments.js";

const WORDS = new Map([
  [null, "none"],
  [true, "yes"],
  [false, "no"],
]);
const lines = (text) => [
  ...new Set(
    text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean),
  ),
];

export class Labels {
  #outcome = h(".field");
  #history = h("ol.history");
  #unsaved = new Set();
  #texts = {
    task: this.#textarea((text) => () => ({ task: text.trim() }), { onkeydown: blurOnEnter }),
    paraphrases: this.#textarea((text) => paraphrasing(this.meta.paraphrases, lines(text))),
    notes: this.#textarea((text) => () => ({ notes: text })),
    tags: this.#textarea((text) => tagging(this.meta.tags, lines(text))),
    excluded: this.#textarea((text) => () => ({ excluded: text.trim() || null }), {
      onkeydown: blurOnEnter,
      placeholder: "Give a reason to keep it out of training",
    }),
  };
  #person = h("input", { type: "checkbox", onchange: () => this.#flipPerson() });
  #saving = Promise.resolve();

  constructor(details, player, reviewer, onSaved) {
    Object.assign(this, { reviewer, onSaved, address: `/api/episodes/${details.meta.id}` });
    this.segments = new Segments(player, (labelsFor) => this.#change(labelsFor));
    this.element = h(
      ".labels",
      this.#outcome,
      field("Instruction", this.#texts.task),
      field("Paraphrases, one to a line", this.#texts.paraphrases),
      this.segments.element,
      field("Notes", this.#texts.notes),
      field("Tags, one KEY=VALUE to a line", this.#texts.tags),
      field("Excluded because", this.#texts.excluded),
      h("label.tick", this.#person, "A person is in view", h("kbd", { ariaHidden: true }, "P")),
      h(".field", h("span", "Changes"), this.#history),
    );
    this.#render(details);
  }

  actions() {
    const { outcomes, classes } = this.#outcomeActions();
    const person = { key: "p", run: () => this.#flipPerson() };
    return [...outcomes, ...classes, ...this.segments.actions(), person];
  }

  #outcomeActions() {
    return outcomeActions(this.meta, (labels) => this.#set(labels));
  }

  #flipPerson() {
    this.#person.checked = this.meta.person_in_view;
    this.#set({ person_in_view: !this.meta.person_in_view });
  }

  /** A field that saves when it is left. What could not be saved stays, for another try. */
  #textarea(changeFor, properties = {}) {
    const textarea = h("textarea", properties);
    textarea.oninput = () => this.#unsaved.add(textarea);
    textarea.onblur = async () => {
      const text = textarea.value;
      if (!this.#unsaved.has(textarea) || !(await this.#change(changeFor(text)))) return;
      if (textarea.value === text) this.#unsaved.delete(textarea);
    };
    return textarea;
  }

  #set(labels) {
    this.#change(() => labels);
  }

  /** Saves changes in order, each on the latest labels, which somebody else may have changed. */
  #change(labelsFor) {
    const save = async () => {
      const by = await this.reviewer.ask();
      const { meta } = await get(this.address);
      const details = await post(`${this.address}/labels`, { by, ...labelsFor(meta) });
      this.#render(details);
      this.onSaved(details);
      return true;
    };
    return (this.#saving = this.#saving.then(() => orToast(save())));
  }

  #render({ meta, history }) {
    for (const [key, textarea] of Object.entries(this.#texts)) {
      if (!this.#unsaved.has(textarea)) textarea.value = asLines(meta[key]).join("\n");
    }
    this.meta = meta;
    this.#person.checked = meta.person_in_view;
    this.segments.render(meta);
    const buttons = outcomeButtons(this.#outcomeActions(), meta.outcome === "failure");
    update(this.#outcome, h("span", "Outcome"), buttons);
    update(
      this.#history,
      history.toReversed().map(change),
      !history.length && h("li.quiet", "None yet."),
    );
  }
}

function asLines(value) {
  if (value?.constructor !== Object) return [value].flat();
  return Object.entries(value).map(([key, tag]) => (tag === null ? `no ${key}` : `${key}=${tag}`));
}

/** The change to the tags that were typed. It names only those that differ from `known`. */
function tagging(known, typed) {
  const pairs = typed.map((line) => /([^=]*)=?(.*)/.exec(line).slice(1));
  const wanted = new Map(pairs.map((pair) => pair.map((text) => text.trim())));
  const changes = [
    ...Object.keys(known).flatMap((key) => (wanted.has(key) ? [] : [[key, null]])),
    ...[...wanted].filter(([key, value]) => known[key] !== value),
  ];
  return () => ({ tags: Object.fromEntries(changes) });
}

/** The change to the paraphrases. It keeps what somebody else added since `known` was read. */
function paraphrasing(known, typed) {
  const isNew = (text) => !known.includes(text) && !typed.includes(text);
  return ({ paraphrases }) => ({ paraphrases: [...typed, ...paraphrases.filter(isNew)] });
}

function change({ at, by, labels, second_review, revision, restores, timing, incidents }) {
  const told = Object.entries(labels).map(([key, value]) => {
    const text = Array.isArray(value) ? "changed" : (WORDS.get(value) ?? asLines(value).join(", "));
    return `${words(key)}: ${text}`;
  });
  const who = h("span.quiet", `${when(at)} · ${by}${second_review ? " · second review" : ""}`);
  for (const [camera, { correction, why }] of Object.entries(timing ?? {})) {
    const what = correction ? `corrected by ${signed(correction.skew_ms)} ms` : "not corrected";
    told.push(`Camera ${camera} ${what}${revision ? "" : `: ${why}`}`);
  }
  if (revision) told.unshift(restores ? "Restored" : `Judged again: ${revision.why}`);
  else told.push(...(incidents ?? []).map((incident) => incident.message));
  return h("li", who, h("span", told.join("; ").replaceAll(".; ", ". ")));
}
