"""Where an episode was judged more leniently than its preset would."""

import math
from collections.abc import Iterator, Mapping

from rigd.episode.meta import Meta
from rigd.gates.catalog import GATES
from rigd.gates.rules import Rules
from rigd_drivers.streams import Stream

SEVERITY = ("none", "flag", "refuse")
LOWER_LIMITS = ("joint_rate", "min_duration", "gripper_idle")
GAP_PERIODS = 3


def loosened_gates(rules: Rules, streams: Mapping[str, Stream]) -> list[str]:
    rates_hz = [s.rate_hz for s in streams.values() if s.kind == "camera" and s.rate_hz]
    derived = {
        "frame_gap": GAP_PERIODS * 1000 / min(rates_hz, default=1),
        "joint_rate": min(rates_hz, default=0),
    }
    found = []
    for gate in GATES:
        default = derived.get(gate, math.inf)
        everywhere = list(_changes(rules, gate, None, default))
        found += [f"{gate}: {change}" for change in everywhere]
        for stream in streams:
            changes = _changes(rules, gate, stream, default)
            found += [f"{gate} of {stream}: {each}" for each in changes if each not in everywhere]
    return found


def loosened_checks(meta: Meta) -> list[str]:
    switches = meta.configuration.get("check")
    parts = ("latency", "geometry", "rest", "watch")
    off = [part for part in parts if isinstance(switches, dict) and switches.get(part) is False]
    declared = [name for name, each in meta.latencies.items() if each.source == "declared"]
    return [
        *(f"check.{part}: switched off" for part in off),
        *(f"latency of {name}: declared, not measured" for name in declared),
    ]


def _changes(rules: Rules, gate: str, stream: str | None, derived: float) -> Iterator[str]:
    preset = Rules(rules.preset)
    effect = rules.effect(gate, stream)
    if SEVERITY.index(effect) < SEVERITY.index(preset.effect(gate)):
        yield "switched off" if effect == "none" else "only flags"
    if effect != "none" and rules.unknown_effect(gate, stream, "flag") == "none":
        yield "unknown is ignored"
    if rules.is_set(gate, stream):
        limit, usual = rules.limit(gate, stream), preset.limit(gate, derived=derived)
        if limit < usual if gate in LOWER_LIMITS else limit > usual:
            yield f"limit {limit:g} {GATES[gate].unit} instead of {usual:g}"
