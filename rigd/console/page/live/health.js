// The streams' rates and drops, the disk's room, and warnings.

import { h } from "../shared/dom.js";
import { prose } from "../shared/format.js";
import { badge, notice } from "../shared/icons.js";

const LOW_DISK_H = 1;
const SLOW_SHARE = 0.8; // Of the declared rate. The live figure is too unsteady for the gate's limit.

export function health({ streams, disk, arms }) {
  const lags = Object.entries(arms).filter(([, arm]) => arm.lag_ms !== null);
  const hasDrops = Object.values(streams).some((stream) => stream.dropped);
  // Silent streams come first, since a long list is cut off.
  const order = ([name, { flowing, kind }]) => `${flowing} ${kind} ${name}`;
  const sorted = Object.entries(streams).sort((a, b) => order(a).localeCompare(order(b)));
  return [
    h(".heading", h("span.label", "Streams"), !hasDrops && h("span.quiet", "no drops")),
    h("ul.streams", sorted.map(streamRow)),
    h(
      "ul.streams.totals",
      lags.map(([name, { lag_ms }]) => row(`Lag of ${name}`, h("b", `${Math.round(lag_ms)} ms`))),
      row("Disk left", diskLeft(disk)),
    ),
  ];
}

/** The warnings, and the reasons for a block but the first, which the banner has. */
export function warnings({ warnings, reasons }) {
  return [...reasons.slice(1), ...warnings].map((text) => notice("warn", "warning", prose(text)));
}

function diskLeft({ hours_left, free_gb }) {
  if (hours_left === null) return h("b", `${free_gb} GB`);
  if (hours_left < LOW_DISK_H)
    return badge("warn", "warning", `${Math.round(hours_left * 60)} min`);
  return h("b", `${hours_left < 10 ? hours_left : Math.round(hours_left)} h`);
}

function streamRow([name, { flowing, rate_hz, declared_rate_hz, dropped }]) {
  const isSlow = flowing && rate_hz !== null && rate_hz < SLOW_SHARE * declared_rate_hz;
  return row(
    name,
    dropped > 0 && h("span.short", `${dropped} dropped`),
    isSlow && h("span.short", "slow"),
    flowing ? h("b", `${Math.round(rate_hz ?? 0)} Hz`) : badge("bad", "fail", "silent"),
  );
}

function row(name, ...figures) {
  return h("li", h("span.stream", name), figures);
}
