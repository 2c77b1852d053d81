// The episodes that the filters let through, newest first.

import { get } from "../shared/api.js";
import { fill, h, select, update } from "../shared/dom.js";
import { clock, count, when, words } from "../shared/format.js";
import { icon, notice } from "../shared/icons.js";
import { orToast } from "../shared/toast.js";

const PAGE_ROWS = 200;
const TYPING_MS = 200;
const FIXED = { verdict: ["saved", "flagged", "refused"], outcome: ["success", "failure", "none"] };

export class EpisodeList {
  rows = [];
  #limit = PAGE_ROWS;
  #selected = null;
  #requests = 0;
  #timer;
  #summary = h("p.quiet");
  #items = h("ul.episodes");
  #filters = h(
    "form.filters",
    { onsubmit: (event) => event.preventDefault(), oninput: (event) => this.#filter(event) },
    h("input", { name: "text", type: "search", placeholder: "Search", ariaLabel: "Search" }),
    ["verdict", "outcome", "operator", "day", "task"].map((name) =>
      select(options(name, FIXED[name] ?? []), { name, ariaLabel: `Filter by ${name}` }),
    ),
  );
  element = h("aside.list", this.#filters, this.#summary, this.#items);

  async load() {
    const query = new URLSearchParams([...new FormData(this.#filters), ["limit", this.#limit]]);
    const request = ++this.#requests;
    if (!this.rows.length) update(this.#summary, "Reading the store…");
    const listing = await orToast(get(`/api/episodes?${query}`));
    if (!listing || request !== this.#requests) return;
    for (const [name, values] of Object.entries(listing.choices)) {
      const chooser = this.#filters.elements[name];
      const chosen = chooser.value;
      update(chooser, ...select(options(name, [...new Set([...values, chosen])])).children);
      chooser.value = chosen;
    }
    Object.assign(this, {
      rows: listing.episodes,
      found: listing.found,
      unreadable: listing.unreadable,
    });
    this.#render();
  }

  select(id) {
    this.#selected = id;
    if (this.rows.length) this.#render();
    this.#items.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  /** The row stays even if the filters no longer fit it, so that "next" keeps its place. */
  relabel({ id, outcome, task }) {
    Object.assign(this.rows.find((row) => row.id === id) ?? {}, { outcome, task });
    this.#render();
  }

  neighbour(step) {
    return this.rows[this.rows.findIndex((row) => row.id === this.#selected) + step]?.id;
  }

  #filter({ target }) {
    if (target.matches("select")) target.blur();
    this.#limit = PAGE_ROWS;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.load(), TYPING_MS);
  }

  #render() {
    const more = () => {
      this.#limit += PAGE_ROWS;
      this.load();
    };
    fill(
      this.#summary,
      h("span", count(this.found, "episode")),
      h("span", h("kbd", "J"), h("kbd", "K"), " next, previous"),
    );
    update(
      this.#items,
      this.rows.map((row) => item(row, row.id === this.#selected)),
      this.found > this.rows.length && h("li", h("button", { onclick: more }, "Show more")),
      this.unreadable?.map((problem) => h("li", notice("warn", "warning", problem))),
    );
  }
}

function options(name, values) {
  const text = (value) => (name in FIXED ? words(value) : value);
  return [["", `Any ${name}`], ...values.filter(Boolean).map((value) => [value, text(value)])];
}

function item(
  { id, saved, recalled, outcome, task, operator, started_at, duration_s },
  isSelected,
) {
  const told = recalled ? "Recalled" : saved ? words(outcome ?? "no outcome") : "Refused";
  const link = { href: `#review/${id}`, ariaCurrent: isSelected || null };
  return h(
    "li",
    h(
      "a",
      { ...link, dataset: { tone: saved ? "good" : "bad" } },
      icon(saved ? "pass" : "fail"),
      h("b", task || "No instruction"),
      h(told === "Success" ? "span.quiet" : "span", told),
      h("span.quiet.facts", `${when(started_at)} · ${operator}`),
      h("span.quiet", clock(duration_s)),
    ),
  );
}
