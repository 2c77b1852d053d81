"""The evidence from about a second of one camera."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from rigd.timing.smoothing import Floats

METHOD = "gaussian-process-1"
SKEWS_MS = np.arange(-250.0, 601.0, 2.0)


@dataclass(frozen=True, eq=False)
class Window:
    camera: str
    start_ns: int
    stop_ns: int
    arms: tuple[str, ...] = ()
    moving_arms: tuple[str, ...] = ()
    followed_arms: tuple[str, ...] = ()
    support: Floats = field(default_factory=lambda: np.zeros(0))

    def pack(self) -> dict[str, Any]:
        return {**vars(self), "support": self.support.astype("<f4").tobytes()}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> Self:
        arms = {key: tuple(value) for key, value in packed.items() if key.endswith("arms")}
        support = np.frombuffer(packed["support"], "<f4").astype(float)
        return cls(**{**packed, **arms, "support": support})


def within(windows: Iterable[Window], start_ns: int, stop_ns: int) -> list[Window]:
    """The windows that lie mostly in that span."""
    return [w for w in windows if start_ns <= (w.start_ns + w.stop_ns) // 2 < stop_ns]
