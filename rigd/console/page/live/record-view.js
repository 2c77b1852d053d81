// Record: the task, the cameras, the last verdict and the keys of a take.

import { h, update } from "../shared/dom.js";
import { Brief } from "./brief.js";
import { CameraTile } from "./camera-tile.js";
import { health } from "./health.js";
import { lastTake } from "./last-take.js";
import { LiveView } from "./live-view.js";
import { progress } from "./progress.js";
import { takeActions } from "./take-actions.js";

export class RecordView extends LiveView {
  title = "Record";
  #lastTake = h("section.panel.last-take");
  #progress = h("section.panel.progress");
  #health = h("section.panel.health");

  constructor(station) {
    super(station, "record", (name) => new CameraTile(name));
    this.brief = new Brief(station);
    this.body.append(
      h(".work", this.brief.element, this.wall.element, this.#lastTake),
      h("aside", this.#progress, this.#health, this.keys),
    );
  }

  actions() {
    const { status } = this.station;
    if (status?.state === "idle") {
      return [{ key: " ", label: "Sign in", primary: true, run: () => (location.hash = "check") }];
    }
    const actions = takeActions(this.station);
    const isBetweenTakes = ["ready", "blocked"].includes(status?.state);
    return isBetweenTakes ? [...actions, ...this.brief.actions(status)] : actions;
  }

  render(status) {
    this.brief.render(status);
    update(this.#lastTake, lastTake(status));
    update(this.#progress, progress(status));
    update(this.#health, health(status));
  }
}
