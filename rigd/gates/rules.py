"""Limits and effects: a preset, and the `[gates]` tables laid over it."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rigd.errors import did_you_mean
from rigd.gates.catalog import GATES, Effect
from rigd_drivers.device import Settings
from rigd_drivers.streams import Name

Preset = Literal["standard", "webcam"]
GATE_NAMES = tuple(GATES)


class StreamGateSettings(Settings):
    """A `[gates.NAME.streams.STREAM]` table."""

    limit: float | None = Field(None, ge=0, strict=True)  # In the gate's own unit.
    effect: Effect | None = None  # Of a failure.
    unknown: Effect | None = None  # Of an `unknown` verdict, whatever its reason.


class GateSettings(StreamGateSettings):
    """A `[gates.NAME]` table."""

    streams: dict[Name, StreamGateSettings] = Field(default_factory=dict)


def _known_gate(name: str) -> str:
    if name not in GATES:
        raise ValueError(f"There is no gate '{name}'. {did_you_mean(name, GATES)}")
    return name


def _no_idle_limit(tables: dict[str, GateSettings]) -> dict[str, GateSettings]:
    for name, table in tables.items():
        limits = [each.limit for each in (table, *table.streams.values())]
        if GATES[name].unit is None and any(limit is not None for limit in limits):
            raise ValueError(f"The gate '{name}' has no limit. Remove it, or set `effect` instead.")
        if name == "complete" and {table.effect, *(t.effect for t in table.streams.values())} - {
            None,
            "refuse",
        }:
            raise ValueError(
                "An interrupted or discarded take is always refused. Remove `complete`."
            )
    return tables


GateName = Annotated[str, AfterValidator(_known_gate)]
GateTables = Annotated[dict[GateName, GateSettings], AfterValidator(_no_idle_limit)]


class Rules:
    """A later layer wins. Within one layer, a stream's table wins over its gate's."""

    def __init__(self, preset: Preset = "standard", *layers: Mapping[str, GateSettings]) -> None:
        self.preset = preset
        self._layers = layers

    def limit(self, gate: str, stream: str | None = None, *, derived: float = math.inf) -> float:
        """`derived` is the default of a gate whose limit follows from the recording."""
        for table in self._tables(gate, stream):
            if table.limit is not None:
                return table.limit
        defaults = GATES[gate]
        if defaults.follows:
            return self.limit(defaults.follows, stream)
        default = defaults.standard if self.preset == "standard" else defaults.webcam
        return derived if default is None else default

    def is_set(self, gate: str, stream: str | None = None) -> bool:
        """Whether a layer gives the limit."""
        return any(table.limit is not None for table in self._tables(gate, stream))

    def effect(self, gate: str, stream: str | None = None) -> Effect:
        defaults = GATES[gate]
        default = (self.preset == "webcam" and defaults.webcam_effect) or defaults.effect
        return next((t.effect for t in self._tables(gate, stream) if t.effect), default)

    def unknown_effect(self, gate: str, stream: str | None, default: Effect) -> Effect:
        """Unless a layer says so, not knowing never costs more than failing."""
        milder = min(default, self.effect(gate, stream), key=("none", "flag", "refuse").index)
        return next((t.unknown for t in self._tables(gate, stream) if t.unknown), milder)

    def _tables(self, gate: str, stream: str | None) -> Iterator[StreamGateSettings]:
        for layer in reversed(self._layers):
            if (table := layer.get(gate)) is not None:
                if stream is not None and stream in table.streams:
                    yield table.streams[stream]
                yield table
