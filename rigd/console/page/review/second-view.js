// The blind second review. The page is sent the pictures, the joints and the instruction, no more.

import { get, post } from "../shared/api.js";
import { fill, h, update } from "../shared/dom.js";
import { count } from "../shared/format.js";
import { badge } from "../shared/icons.js";
import { actionButton } from "../shared/keys.js";
import { orToast } from "../shared/toast.js";
import { agreement } from "./agreement.js";
import { outcomeActions, outcomeButtons } from "./outcome.js";
import { Player } from "./player.js";
import { Reviewer } from "./reviewer.js";

export class SecondReviewView {
  title = "Second review";
  #reviewer = new Reviewer(() => this.#next());
  #report = h("aside.list.agreement");
  #stage = h("article.stage");
  #form = h(".labels");
  #player = null;
  #episodeId = null;
  #opinion = {};
  #isSending = false;
  #rounds = 0;
  element = h(
    ".review",
    this.#report,
    this.#stage,
    h("aside.form", this.#reviewer.element, this.#form),
  );

  show() {
    this.#reviewer.loadName();
    this.#next();
  }

  hide() {
    this.#player?.destroy();
    this.#player = this.#episodeId = null;
    this.#opinion = {};
    fill(this.#stage);
    fill(this.#form);
    return ++this.#rounds;
  }

  actions() {
    if (!this.#episodeId) return [];
    const { outcomes, classes } = this.#choices();
    return [...this.#player.actions(), ...outcomes, ...classes, this.#submitAction()];
  }

  async #next() {
    const round = this.hide();
    const by = this.#reviewer.name;
    const report = await orToast(get(`/api/second-review?${new URLSearchParams({ by })}`));
    const id = by && report?.queue[0];
    const playback = id && (await orToast(get(`/page/playback/${id}`)));
    if (!report || round !== this.#rounds) return;
    fill(this.#report, agreement(report));
    if (!playback) return fill(this.#stage, h("p.quiet.empty", nothingToDo(by, report)));
    [this.#episodeId, this.#player] = [id, new Player(playback)];
    const header = h(
      "header",
      badge("info", "unknown", "Blind"),
      h("h1", playback.task || "No instruction"),
      h("p.quiet", `${count(report.queue.length, "episode")} in your queue. Was the task done?`),
    );
    fill(this.#stage, header, this.#player.element);
    this.#choose({});
  }

  #choices() {
    const { outcomes, classes } = outcomeActions(this.#opinion, (labels) => this.#choose(labels));
    return { outcomes: outcomes.slice(0, 2), classes };
  }

  #choose(opinion) {
    this.#opinion = opinion;
    const buttons = outcomeButtons(this.#choices(), opinion.outcome === "failure");
    update(
      this.#form,
      h(".field", h("span", "Your opinion"), buttons),
      actionButton(this.#submitAction()),
    );
  }

  #submitAction() {
    const run = async () => {
      const labels = { by: this.#reviewer.name, second_review: true, ...this.#opinion };
      if (this.#isSending) return;
      this.#isSending = true;
      const isSaved = await orToast(post(`/api/episodes/${this.#episodeId}/labels`, labels));
      this.#isSending = false;
      if (isSaved) this.#next();
    };
    return { key: "enter", label: "Submit, and go on", primary: true, run };
  }
}

function nothingToDo(by, { due }) {
  if (!by) return "Say who you are, under “Reviewing as”, to get your queue.";
  if (due) return `You recorded or labelled all that is left. ${due} more need another reviewer.`;
  return "Nothing is due: at least 5% of each operator's takes of each task have a second review.";
}
