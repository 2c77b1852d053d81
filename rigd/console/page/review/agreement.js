// How well first and second opinions agree.

import { h, table } from "../shared/dom.js";
import { percent, words } from "../shared/format.js";

export function agreement({ outcome, failure_class, strata, disagreements }) {
  return [
    h(".scores", score("Agreement on outcome", outcome), score("On failure class", failure_class)),
    table(["Operator and task", "Takes", "Agreed", "Due"], strata.map(stratumRow)),
    disagreements.length > 0 && h("span.label", "Disagreements"),
    disagreements.map(({ id, first, second }) =>
      h(
        "a.dispute",
        { href: `#review/${id}` },
        `${words(first ?? "none")}, then ${words(second ?? "none").toLowerCase()}`,
        h(".quiet", id),
      ),
    ),
  ];
}

function stratumRow({ operator, task, episodes, reviewed, agreed, due }) {
  const who = [h("b", operator), h(".quiet", task)];
  return [who, episodes, reviewed ? `${agreed}/${reviewed}` : "–", due];
}

function score(label, { reviewed, agreed, kappa }) {
  return h(
    "",
    h("span.label", label),
    h("p.count", h("b", reviewed ? percent(agreed / reviewed) : "–")),
    h(
      "span.quiet",
      reviewed ? `${agreed} of ${reviewed}` : "Nothing to compare yet",
      kappa !== null && `, kappa ${kappa.toFixed(2)}`,
    ),
  );
}
