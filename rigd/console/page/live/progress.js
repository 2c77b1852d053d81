// How far the work has come: against the task card's target, and in this shift.

import { h, meter } from "../shared/dom.js";

export function progress({ card, tally }) {
  const { saved, refused } = tally ?? { saved: 0, refused: 0 };
  if (!card) {
    return [
      h("span.label", "This shift"),
      h("p.count", h("b", saved), " saved"),
      h("span.quiet", `${refused} refused or discarded`),
    ];
  }
  return [
    h("span.label", "Saved successes"),
    h("p.count", h("b", card.done), card.target ? ` / ${card.target}` : null),
    card.target ? meter(card.done / card.target) : null,
    h("span.quiet", `This shift: ${saved} saved, ${refused} refused`),
  ];
}
