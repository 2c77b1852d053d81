"""The record that registers a gate. docs/plugins.md shows how to write one."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from rigd.gates.verdict import Effect, Finding
from rigd.plugins import BUILT_IN, Plugins
from rigd_drivers.streams import Name

# It is given a `GateInput`. That class reads its limits from this module, so it is not named here.
GateFunction = Callable[[Any], Iterable[Finding] | Finding]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Gate:
    """A named check of a take: the function that judges it, and its default limit and effect.

    Gates that share work name the same function. It is called once, and answers for them all.
    """

    name: Name
    function: GateFunction | None  # None where it is not run on takes, or runs in another process.
    limit: Annotated[float, Field(ge=0)] = math.inf  # Infinite: none, or the recording gives it.
    unit: str | None = None
    _: KW_ONLY
    effect: Effect = "refuse"
    live: bool = False  # Whether a failure in a few seconds of a take holds for the whole of it.
    time_limit_s: Annotated[float, Field(gt=0, le=600)] = 10  # For one take. Not for rigd's own.
    rank: int = 1000  # A verdict lists lower ranks first, so a cause ranks before its symptoms.
    webcam_limit: float | None = None  # Where the `webcam` preset differs, as for the next.
    webcam_effect: Effect | None = None
    follows: str | None = None  # The gate whose limit it shares until it is given its own.
    is_minimum: bool = False  # Whether a higher limit is the stricter.

    @property
    def has_limit(self) -> bool:
        return self.unit is not None or self.limit < math.inf


@cache
def built_in_gates() -> Mapping[str, Gate]:
    """rigd's own gates by name, in order of rank. No other plugin is loaded."""
    gates = (plugin.record for plugin in Plugins().all(Gate, BUILT_IN).plugins.values())
    return {gate.name: gate for gate in sorted(gates, key=lambda gate: gate.rank)}


def by_function(gates: Iterable[Gate]) -> list[tuple[GateFunction, list[Gate]]]:
    """Each function once, with the gates that it answers for."""
    groups: dict[int, tuple[GateFunction, list[Gate]]] = {}
    for gate in gates:
        if gate.function:
            groups.setdefault(id(gate.function), (gate.function, []))[1].append(gate)
    return list(groups.values())
