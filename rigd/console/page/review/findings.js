// An episode's heading, and why it was saved or refused.

import { h, table } from "../shared/dom.js";
import { prose, when, words } from "../shared/format.js";
import { badge, notice, VERDICT_TONES } from "../shared/icons.js";

export function heading({ meta, verdict, was_saved, recalled, history }) {
  const pairs = (values) => Object.entries(values).map(([key, value]) => `${key}: ${value}`);
  const isMended = (key) => history.some((entry) => !entry.second_review && key in entry.labels);
  const facts = [
    when(meta.started_at),
    isMended("operator") ? `${meta.operator} (mended)` : meta.operator,
    isMended("consent") && `consent ${meta.consent ?? "removed"} (mended)`,
    meta.station,
    meta.card?.id,
    ...pairs(meta.variation),
    ...pairs(meta.tags),
    meta.id,
    recalled && `recall ${recalled}`,
  ];
  return [
    verdict.saved
      ? badge("good", "pass", "Saved")
      : badge("bad", "fail", was_saved ? "Refused afterwards" : "Refused"),
    meta.restored && badge("good", "pass", "Restored"),
    verdict.saved && !was_saved && !meta.restored && badge("good", "pass", "Rescued"),
    Object.keys(meta.corrections).length > 0 && badge("quiet", "waiting", "Corrected"),
    recalled && badge("bad", "fail", "Recalled"),
    meta.excluded && badge("warn", "flag", "Excluded"),
    h("h1", meta.task || "No instruction"),
    h("p.quiet", facts.filter(Boolean).join("  ·  ")),
  ];
}

/** The first refusal, which tells most: the others are often its symptoms. Or else its rescue. */
export function mainReason({ meta, verdict, was_saved, history }) {
  if (!verdict.saved) return finding(verdict.gates[0]);
  const rescue = history.findLast(({ revision }) => revision && !revision.previous.saved);
  if (was_saved || meta.restored || !rescue) return null;
  const title = h("b", "Refused at first, and rescued. ");
  return notice("good", "pass", title, prose(rescue.revision.why));
}

/** The other refusals and the flags, and then every check in a folded table. */
export function otherGates({ saved, gates }) {
  const passed = gates.filter((gate) => gate.verdict === "pass").length;
  return [
    gates
      .slice(saved ? 0 : 1)
      .filter((gate) => gate.effect !== "none")
      .map(finding),
    h(
      "details",
      h("summary", `${passed} of ${gates.length} checks passed`),
      table(["Gate", "Stream", "Value", "Limit", ""], gates.map(gateRow)),
    ),
  ];
}

function finding({ name, message, effect }) {
  const [tone, shape] = effect === "refuse" ? ["bad", "fail"] : ["warn", "flag"];
  return notice(tone, shape, h("b", `${words(name)}. `), prose(message));
}

function gateRow({ name, stream, verdict, value, limit, unit }) {
  const amount = (number) => (number === null ? "" : `${Number(number.toFixed(2))} ${unit ?? ""}`);
  const judged = badge(VERDICT_TONES[verdict], verdict, verdict);
  return [words(name), stream, amount(value), amount(limit), judged];
}
