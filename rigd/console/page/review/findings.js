// An episode's heading, and why it was saved or refused.

import { h } from "../shared/dom.js";
import { prose, when, words } from "../shared/format.js";
import { badge, notice, VERDICT_TONES } from "../shared/icons.js";

const LABELLED = ["outcome", "task"];

export function heading(meta, { verdict, recalled }) {
  const variation = Object.entries(meta.variation).map(([factor, level]) => `${factor}: ${level}`);
  const facts = [
    when(meta.started_at),
    meta.operator,
    meta.station,
    meta.card?.id,
    ...variation,
    meta.id,
    recalled && `recall ${recalled}`,
  ];
  return [
    verdict.saved ? badge("good", "pass", "Saved") : badge("bad", "fail", "Refused"),
    recalled && badge("bad", "fail", "Recalled"),
    h("h1", meta.task || "No instruction"),
    h("p.quiet", facts.filter(Boolean).join("  ·  ")),
  ];
}

/** The most telling refusal comes first, and the others are often its symptoms. */
export function mainReason({ saved, gates }) {
  return !saved && finding(gates[0]);
}

/** A flag for a missing outcome or instruction is not shown once a label has given it. */
export function otherGates({ saved, gates }, meta) {
  const isSettled = ({ name, effect }) =>
    effect === "flag" && LABELLED.includes(name) && meta[name];
  const passed = gates.filter((gate) => gate.verdict === "pass").length;
  return [
    gates
      .slice(saved ? 0 : 1)
      .filter((gate) => gate.effect !== "none" && !isSettled(gate))
      .map(finding),
    h(
      "details",
      h("summary", `${passed} of ${gates.length} checks passed`),
      h(
        "table",
        h(
          "tr",
          ["Gate", "Stream", "Value", "Limit", ""].map((text) => h("th", text)),
        ),
        gates.map(gateRow),
      ),
    ),
  ];
}

function finding({ name, message, effect }) {
  const [tone, shape] = effect === "refuse" ? ["bad", "fail"] : ["warn", "flag"];
  return notice(tone, shape, h("b", `${words(name)}. `), prose(message));
}

function gateRow({ name, stream, verdict, value, limit, unit }) {
  const amount = (number) => (number === null ? "" : `${Number(number.toFixed(2))} ${unit ?? ""}`);
  const cells = [
    words(name),
    stream,
    amount(value),
    amount(limit),
    badge(VERDICT_TONES[verdict], verdict, verdict),
  ];
  return h(
    "tr",
    cells.map((cell) => h("td", cell)),
  );
}
