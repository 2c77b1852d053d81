"""Turns a gate's measurement into a finding, with the limit and the effect that are in force."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from rigd.gates.gate import built_in_gates
from rigd.gates.rules import Rules
from rigd.gates.verdict import Effect, Finding


@dataclass(frozen=True)
class FindingBuilder:
    """Makes the findings of one gate on one stream, or on the whole take.

    `limit`, `passed`, `failed`, `unknown`, `at_most` and `at_least` are public.
    """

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

    def at_least(self, value: float, message: str) -> Finding:
        return self.fail_if(value < self.limit, message, value)

    def _finding(
        self,
        verdict: Literal["pass", "fail", "unknown"],
        effect: Effect,
        value: float | None,
        message: str = "",
        reason: str | None = None,
    ) -> Finding:
        # NaN passes every limit. rigd's own gates leave broken numbers to `non_finite`.
        if verdict == "pass" and math.isnan(value or 0) and self.name not in built_in_gates():
            raise ValueError("its measurement is not a number")
        return Finding(
            name=self.name,
            stream=self.stream,
            verdict=verdict,
            effect=effect,
            value=value,
            limit=self.limit,
            unit=self.unit or self.rules.gate(self.name).unit,
            message=message,
            reason=reason,
        )


def not_judged(name: str, problem: str, effect: Effect = "refuse") -> Finding:
    """The finding of a gate that could not run. It refuses, since nothing vouches for the take."""
    message = f"{problem} Once that is mended, `rigd rejudge` can admit the take."
    return Finding(name=name, verdict="unknown", effect=effect, message=message, reason="error")
