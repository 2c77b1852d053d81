// The last verdict with its reason, and the takes before it.

import { h } from "../shared/dom.js";
import { prose } from "../shared/format.js";
import { icon, notice } from "../shared/icons.js";

const RECENT_TAKES = 12;

export function lastTake({ episodes, likely_cause }) {
  const heading = h(".heading", h("span.label", "Last take"), recentTakes(episodes));
  if (!episodes.length) return [heading, h("p.quiet.empty", "Each take's verdict appears here.")];
  const { tone, shape, word, text } = verdictOf(episodes.at(-1));
  return [
    heading,
    h(".verdict", { dataset: { tone } }, h("h2", icon(shape), word), h("p", prose(text))),
    likely_cause &&
      notice(
        "warn",
        "warning",
        h("b", `${likely_cause.refusals} in a row. Likely cause: `),
        prose(likely_cause.text),
      ),
  ];
}

function recentTakes(episodes) {
  const marks = episodes.slice(-RECENT_TAKES).map((episode) => {
    const { tone, shape, word, text } = verdictOf(episode);
    const title = `${word}. ${text}`;
    const link = episode.saved === null ? {} : { href: `#review/${episode.id}` };
    return h("a", { ...link, title, dataset: { tone } }, icon(shape));
  });
  return h(".recent", marks);
}

function verdictOf({ saved, outcome, termination, reason, problem, flag_reasons: flags }) {
  if (saved === null) {
    return problem
      ? { tone: "warn", shape: "warning", word: "Not written", text: problem }
      : { tone: "quiet", shape: "waiting", word: "Judging", text: "The next take need not wait." };
  }
  if (termination === "discarded") {
    return {
      tone: "quiet",
      shape: "off",
      word: "Discarded",
      text: "It is kept, among the refused.",
    };
  }
  if (!saved) return { tone: "bad", shape: "fail", word: "Refused", text: reason };
  const label = outcome ? `As a ${outcome}.` : "With no outcome yet: label it.";
  const more = flags.length > 1 ? ` Review has ${flags.length - 1} more.` : "";
  const flagged = flags.length ? ` Flagged: ${flags[0]}${more}` : "";
  return { tone: outcome ? "good" : "warn", shape: "pass", word: "Saved", text: label + flagged };
}
