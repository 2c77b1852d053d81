// The row of cameras. It has one tile for each camera that the status names.

import { fill, h } from "../shared/dom.js";

const MOST_IN_A_ROW = 5;

export class Wall {
  element = h(".wall");
  tiles = new Map();

  /** A tile has `element`, `showPicture` and `render`. */
  constructor(newTile) {
    this.newTile = newTile;
  }

  render(status) {
    const names = Object.keys(status.cameras);
    if (names.join() !== [...this.tiles.keys()].join()) {
      this.tiles = new Map(names.map((name) => [name, this.newTile(name)]));
      const rows = Math.ceil(names.length / MOST_IN_A_ROW) || 1;
      this.element.style.setProperty("--columns", Math.ceil(names.length / rows));
      fill(
        this.element,
        [...this.tiles.values()].map((tile) => tile.element),
      );
    }
    for (const tile of this.tiles.values()) tile.render(status);
  }
}
