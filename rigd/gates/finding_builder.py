"""One gate on one stream, which turns a measurement into a finding."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from rigd.gates.catalog import GATES, Effect
from rigd.gates.rules import Rules
from rigd.gates.verdict import Finding


@dataclass(frozen=True)
class FindingBuilder:
    rules: Rules
    name: str
    stream: str | None = None
    limit: float = math.inf
    unit: str | None = None  # Where the stream's own stands in for the gate's.

    def in_unit(self, unit: str | None) -> Self:
        return replace(self, unit=unit)

    def passed(self, value: float | None = None) -> Finding:
        return self._finding("pass", "none", value)

    def failed(self, message: str, value: float | None = None) -> Finding:
        return self._finding("fail", self.rules.effect(self.name, self.stream), value, message)

    def unknown(
        self,
        message: str,
        reason: str = "no_evidence",
        value: float | None = None,
        default: Effect = "none",
    ) -> Finding:
        effect = self.rules.unknown_effect(self.name, self.stream, default)
        return self._finding("unknown", effect, value, message, reason)

    def fail_if(self, failing: object, message: str, value: float | None = None) -> Finding:
        return self.failed(message, value) if failing else self.passed(value)

    def at_most(self, value: float, message: str) -> Finding:
        return self.fail_if(value > self.limit, message, value)

    def _finding(
        self,
        verdict: Literal["pass", "fail", "unknown"],
        effect: Effect,
        value: float | None,
        message: str = "",
        reason: str | None = None,
    ) -> Finding:
        return Finding(
            name=self.name,
            stream=self.stream,
            verdict=verdict,
            effect=effect,
            value=value,
            limit=self.limit,
            unit=self.unit or GATES[self.name].unit,
            message=message,
            reason=reason,
        )
