"""Describes the settings that judged an episode more leniently than its preset would."""

import math
from collections.abc import Iterator, Mapping

from rigd.episode.meta import Meta
from rigd.gates.checks.cadence import GAP_PERIODS
from rigd.gates.gate import built_in_gates
from rigd.gates.rules import Rules
from rigd.gates.verdict import EFFECTS
from rigd_drivers.streams import Stream


def loosened_gates(rules: Rules, streams: Mapping[str, Stream]) -> list[str]:
    """A phrase on each setting that is more lenient than the preset's.

    No plugin is loaded for it, so a plugin's gate is named only where it is switched off.
    """
    rates_hz = [s.rate_hz for s in streams.values() if s.kind == "camera" and s.rate_hz]
    derived = {
        "frame_gap": GAP_PERIODS * 1000 / min(rates_hz, default=1),
        "joint_rate": min(rates_hz, default=0),
    }
    found = []
    for gate in built_in_gates():
        default = derived.get(gate, math.inf)
        everywhere = list(_changes(rules, gate, None, default))
        found += [f"{gate}: {change}" for change in everywhere]
        for stream in streams:
            changes = _changes(rules, gate, stream, default)
            found += [f"{gate} of {stream}: {each}" for each in changes if each not in everywhere]
    others = (gate for gate in rules.set_gates if gate not in built_in_gates())
    return found + [f"{gate}: switched off" for gate in others if rules.is_off(gate)]


def loosened_checks(meta: Meta) -> list[str]:
    """A phrase on each part of the shift check that was left out."""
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
    if EFFECTS.index(effect) < EFFECTS.index(preset.effect(gate)):
        yield "switched off" if effect == "none" else "only flags"
    if effect != "none" and rules.unknown_effect(gate, stream, "flag") == "none":
        yield "unknown is ignored"
    if rules.is_set(gate, stream):
        limit, usual = rules.limit(gate, stream), preset.limit(gate, derived=derived)
        if limit < usual if rules.gate(gate).is_minimum else limit > usual:
            yield f"limit {limit:g} {rules.gate(gate).unit} instead of {usual:g}"
