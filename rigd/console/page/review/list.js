// The episodes that the filters let through, newest first.

import { get } from "../shared/api.js";
import { fill, h, select, update } from "../shared/dom.js";
import { clock, count, when, words } from "../shared/format.js";
import { icon, notice } from "../shared/icons.js";
import { blurOnEnter } from "../shared/keys.js";
import { orToast } from "../shared/toast.js";

const PAGE_ROWS = 200;
const TYPING_MS = 200;
const FIXED = {
  verdict: ["usable", "saved", "flagged", "refused", "excluded", "recalled"],
  outcome: ["success", "failure", "none"],
};
const TITLES = { where: "tag, variation or failure class" };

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
    ["verdict", "outcome", "operator", "day", "task", "flag", "where"].map((name) =>
      select(options(name, FIXED[name] ?? []), {
        name,
        ariaLabel: `Filter by ${TITLES[name] ?? name}`,
      }),
    ),
    // Half an ID is an error, so it is looked up only when the field is left.
    h("input", {
      name: "id",
      placeholder: "Paste IDs",
      ariaLabel: "Filter by ID",
      autocomplete: "off",
      onkeydown: blurOnEnter,
      oninput: (event) => event.stopPropagation(),
      onchange: (event) => this.#filter(event),
    }),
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

  /** Updates a row. It stays even if the filters no longer fit, so that "next" keeps its place. */
  relabel({ id, outcome, task, excluded }) {
    Object.assign(this.rows.find((row) => row.id === id) ?? {}, { outcome, task, excluded });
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
  return [["", `Any ${TITLES[name] ?? name}`], ...values.filter(Boolean).map((value) => [value, text(value)])];
}

function item(
  { id, saved, recalled, excluded, outcome, task, operator, started_at, duration_s },
  isSelected,
) {
  const leftOut = (recalled && "Recalled") || (!saved && "Refused") || (excluded && "Excluded");
  const told = leftOut || words(outcome ?? "no outcome");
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
