"""Limits and effects: a preset, and the `[gates]` tables laid over it."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rigd.errors import did_you_mean
from rigd.gates.gate import Gate, built_in_gates
from rigd.gates.verdict import EFFECTS, Effect
from rigd_drivers.device import Settings
from rigd_drivers.streams import Name

Preset = Literal["standard", "webcam"]


class StreamGateSettings(Settings):
    """A `[gates.NAME.streams.STREAM]` table."""

    limit: float | None = Field(None, ge=0, strict=True)  # In the gate's own unit.
    effect: Effect | None = None  # Of a failure.
    unknown: Effect | None = None  # Of an `unknown` verdict, whatever its reason.


class GateSettings(StreamGateSettings):
    """A `[gates.NAME]` table."""

    streams: dict[Name, StreamGateSettings] = Field(default_factory=dict)


def _complete_refuses(tables: dict[str, GateSettings]) -> dict[str, GateSettings]:
    table = tables.get("complete", GateSettings())
    if {each.effect for each in (table, *table.streams.values())} - {None, "refuse"}:
        raise ValueError("An interrupted or discarded take is always refused. Remove `complete`.")
    return tables


# Stored tables may name a gate that is gone. `check_gate_tables` checks those that users write.
GateTables = Annotated[dict[str, GateSettings], AfterValidator(_complete_refuses)]


class Rules:
    """The limit and the effect of each gate: a preset's, with layers of `[gates]` tables over it.

    A later layer wins. Within one layer, a stream's table wins over its gate's. A table may name a
    gate that is not loaded.
    """

    def __init__(self, preset: Preset = "standard", *layers: Mapping[str, GateSettings]) -> None:
        self.preset = preset
        self._layers = layers
        self._plugin_gates: Mapping[str, Gate] = {}

    def with_gates(self, plugin_gates: Mapping[str, Gate]) -> "Rules":
        """A copy that also knows these gates' defaults."""
        rules = Rules(self.preset, *self._layers)
        rules._plugin_gates = plugin_gates
        return rules

    def gate(self, name: str) -> Gate:
        gates = self._plugin_gates if name in self._plugin_gates else built_in_gates()
        if name not in gates:
            hint = did_you_mean(name, self._plugin_gates or gates)
            raise LookupError(f"There is no gate '{name}'. {hint}")
        return gates[name]

    @property
    def set_gates(self) -> list[str]:
        """The names of the gates that have a table."""
        return list(dict.fromkeys(name for layer in self._layers for name in layer))

    def limit(self, gate: str, stream: str | None = None, *, derived: float = math.inf) -> float:
        """The limit in force. `derived` is the default of one that follows from the recording."""
        for table in self._tables(gate, stream):
            if table.limit is not None:
                return table.limit
        defaults = self.gate(gate)
        if defaults.follows:
            return self.limit(defaults.follows, stream)
        default = (self.preset == "webcam" and defaults.webcam_limit) or defaults.limit
        return derived if default == math.inf else default

    def is_set(self, gate: str, stream: str | None = None) -> bool:
        """Whether a layer gives the limit."""
        return any(table.limit is not None for table in self._tables(gate, stream))

    def is_off(self, gate: str) -> bool:
        """Whether a plugin's gate has no effect on any stream. It need not be loaded."""
        default = self._plugin_gates[gate].effect if gate in self._plugin_gates else None
        streams = (s for layer in self._layers if gate in layer for s in layer[gate].streams)
        return all(
            next((t.effect for t in self._tables(gate, stream) if t.effect), default) == "none"
            for stream in (None, *streams)
        )

    def effect(self, gate: str, stream: str | None = None) -> Effect:
        defaults = self.gate(gate)
        default = (self.preset == "webcam" and defaults.webcam_effect) or defaults.effect
        return next((t.effect for t in self._tables(gate, stream) if t.effect), default)

    def unknown_effect(self, gate: str, stream: str | None, default: Effect) -> Effect:
        """The effect of `unknown`. Unless a layer says so, it is no graver than a failure's."""
        milder = min(default, self.effect(gate, stream), key=EFFECTS.index)
        return next((t.unknown for t in self._tables(gate, stream) if t.unknown), milder)

    def _tables(self, gate: str, stream: str | None) -> Iterator[StreamGateSettings]:
        for layer in reversed(self._layers):
            if (table := layer.get(gate)) is not None:
                if stream is not None and stream in table.streams:
                    yield table.streams[stream]
                yield table
