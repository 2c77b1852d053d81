// Review: the list, the open episode and its labels, side by side.

import { get } from "../shared/api.js";
import { fill, h, update } from "../shared/dom.js";
import { notice } from "../shared/icons.js";
import { heading, mainReason, otherGates } from "./findings.js";
import { Labels } from "./labels.js";
import { EpisodeList } from "./list.js";
import { Player } from "./player.js";
import { Reviewer } from "./reviewer.js";

export class ReviewView {
  title = "Review";
  #list = new EpisodeList();
  #reviewer = new Reviewer();
  #stage = h("article.stage");
  #form = h("");
  #player = null;
  #labels = null;
  #isShown = false;
  #openings = 0;
  element = h(
    ".review",
    this.#list.element,
    this.#stage,
    h("aside.form", this.#reviewer.element, this.#form),
  );

  async show(id) {
    const isNew = !this.#isShown;
    this.#isShown = true;
    if (isNew) this.#reviewer.loadName();
    const listed = (isNew || !id) && this.#list.load();
    if (id) return this.#open(id);
    const opening = this.#close();
    await listed;
    if (opening !== this.#openings) return;
    if (this.#list.rows.length) location.replace(`#review/${this.#list.rows[0].id}`);
    else fill(this.#stage, h("p.quiet.empty", "There is no episode to show."));
  }

  hide() {
    this.#isShown = false;
    this.#close();
  }

  actions() {
    const go = (key, step) => {
      const id = this.#list.neighbour(step);
      return { key, run: () => id && (location.hash = `review/${id}`) };
    };
    return [
      go("j", 1),
      go("k", -1),
      ...(this.#player?.actions() ?? []),
      ...(this.#labels?.actions() ?? []),
    ];
  }

  async #open(id) {
    const opening = this.#close();
    const [name, isLatest] = [encodeURIComponent(id), () => opening === this.#openings];
    this.#list.select(id);
    try {
      const parts = await Promise.all([
        get(`/api/episodes/${name}`),
        get(`/page/playback/${name}`),
      ]);
      if (isLatest()) this.#present(...parts);
    } catch (error) {
      if (isLatest()) fill(this.#stage, notice("warn", "warning", error.message));
    }
  }

  #present(details, playback) {
    const { verdict } = details;
    const header = h("header", heading(details));
    const gates = h(".gates", otherGates(verdict));
    this.#player = new Player(playback);
    this.#labels = new Labels(details, this.#player, this.#reviewer, (latest) => {
      fill(header, heading(latest));
      update(gates, otherGates(latest.verdict));
      this.#list.relabel(latest.meta);
    });
    fill(this.#stage, header, mainReason(details), this.#player.element, gates);
    fill(this.#form, this.#labels.element);
  }

  /** Closes the episode. The number that it returns is the latest until another is opened. */
  #close() {
    this.#player?.destroy();
    this.#player = this.#labels = null;
    fill(this.#stage);
    fill(this.#form);
    return ++this.#openings;
  }
}
