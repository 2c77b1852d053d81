"""What the gates answer. It is stored in every episode, and printed by `rigd audit`."""

import math
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel

Effect = Literal["refuse", "flag", "none"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)[::-1]  # From the mildest.
DECIMALS = 3


def _for_json(number: float | None) -> float | None:
    return round(number, DECIMALS) if number is not None and math.isfinite(number) else None


Number = Annotated[float | None, AfterValidator(_for_json)]


class Finding(BaseModel, frozen=True):
    """One gate's answer on one stream, or on the whole episode when `stream` is null."""

    name: str
    stream: str | None = None
    verdict: Literal["pass", "fail", "unknown"]
    effect: Effect
    value: Number = None
    limit: Number = None
    unit: str | None = None
    message: str = ""  # What is wrong and what to do. Empty on a pass.
    reason: str | None = None  # Why the verdict is `unknown`.

    @property
    def is_final(self) -> bool:
        """Whether it refuses by failing. A live gate's `unknown` may yet become a pass."""
        return self.verdict == "fail" and self.effect == "refuse"

    @property
    def is_error(self) -> bool:
        """Whether its gate could not run."""
        return self.reason == "error"


class Verdict(BaseModel, frozen=True):
    """Whether an episode is saved, and every finding: refusals first, by rank, and then flags."""

    saved: bool
    gates: tuple[Finding, ...]

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.gates if finding.effect == "refuse"]

    @property
    def flags(self) -> list[Finding]:
        return [finding for finding in self.gates if finding.effect == "flag"]
