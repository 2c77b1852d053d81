"""What the gates answer. It is stored in every episode, and printed by `rigd audit`."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from rigd.gates.catalog import Effect

DECIMALS = 3


def _for_json(number: float | None) -> float | None:
    return round(number, DECIMALS) if number is not None and math.isfinite(number) else None


Number = Annotated[float | None, AfterValidator(_for_json)]


class Finding(BaseModel):
    """One gate on one stream, or on the whole episode when `stream` is null."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    name: str
    stream: str | None = None
    verdict: Literal["pass", "fail", "unknown"]
    effect: Effect
    value: Number = None
    limit: Number = None
    unit: str | None = None
    message: str = ""  # What is wrong and what to do. Empty on a pass.
    reason: str | None = None  # Why the verdict is `unknown`.


class Verdict(BaseModel):
    """`gates` has the refusals first, the most telling at the top, and then the flags."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    saved: bool
    gates: tuple[Finding, ...]

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.gates if finding.effect == "refuse"]

    @property
    def flags(self) -> list[Finding]:
        return [finding for finding in self.gates if finding.effect == "flag"]
