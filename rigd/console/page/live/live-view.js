// What Record and Shift check share: the banner, the cameras, the keys, and going blank offline.

import { h, update } from "../shared/dom.js";
import { actionButton } from "../shared/keys.js";
import { Banner, describe } from "./banner.js";
import { warnings } from "./health.js";
import { Wall } from "./wall.js";

export class LiveView {
  isShown = false;
  banner = new Banner();
  body = h(".live-body");
  #warnings = h(".warnings");
  keys = h(".keys");

  constructor(station, name, newTile) {
    this.station = station;
    this.wall = new Wall(newTile);
    this.element = h(`.live-view.${name}`, this.banner.element, this.#warnings, this.body);
    station.listen(() => this.#refresh());
  }

  show() {
    this.isShown = true;
    this.#refresh();
  }

  hide() {
    this.isShown = false;
  }

  describe() {
    return describe(this.station);
  }

  #refresh() {
    const { status } = this.station;
    if (status) this.wall.render(status); // Also while hidden, so that the skew plots go on.
    if (!this.isShown) return;
    this.body.hidden = !status;
    this.banner.render(this.describe());
    update(this.#warnings, status && warnings(status));
    update(
      this.keys,
      this.actions()
        .filter((action) => action.label)
        .map(actionButton),
    );
    if (status) this.render(status);
  }
}
