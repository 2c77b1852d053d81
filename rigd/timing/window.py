"""The evidence from about a second of one camera."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, Self, TypedDict, cast

import numpy as np

from rigd.timing.results import Method
from rigd.timing.smoothing import Floats

METHOD = "gaussian-process-2"  # Names the layout of an episode's evidence.
# Each window is stored with the version of its method, since no other can read its curves.
VERSIONS: dict[Method, str] = {"gaussian-process": METHOD, "rigid": "rigid-1"}
SKEWS_MS = np.arange(-230.0, 581.0, 2.0)  # Mostly late, as cameras' latencies are.
CANDIDATES_MS = np.arange(-250.0, 601.0, 17.0)  # Only these are fitted; the rest are interpolated.
RECENT_NS = 1_700_000_000  # A shorter look back, which is clear of a step sooner.
MOVING_RAD = 0.025  # About 16 counts of a 12-bit encoder, which no arm at rest shows.
CLEAR_TRAVEL_RAD = 0.1  # An arm that goes so far in a window must show in a picture that sees it.
WHOLE, RECENT = 0, 1
ALONE, WITH_LEADER = 0, 1
_SHAPES = {"support": (2, 2, len(SKEWS_MS)), "witnesses": (len(CANDIDATES_MS),)}


@dataclass(frozen=True, eq=False)
class WindowEvidence:
    """How well each skew explains the moving corners of one window."""

    # A tempered log-likelihood of each of SKEWS_MS, as [depth, view, skew]. The depth is WHOLE or
    # RECENT. The view is ALONE, or WITH_LEADER if some corners are taken to be on the leader arm.
    support: Floats
    witnesses: Floats  # How many corners clearly follow the joints at each of CANDIDATES_MS.
    corners: int
    since_ns: int  # The oldest frame used.
    followed_arms: tuple[str, ...]
    lag_ms: float | None
    command_advantage: float | None  # Over the state, in nats for each row.
    novelty: float  # The share of the joints' velocity that their positions do not give away.
    slack_ms: float  # How much of the picture's delay was put down to backlash or flex.
    jitter_ms: float | None
    wander_ms: float
    systematic_ms: float = 0.0  # The 95% bound on what the errors of the learned rig add.
    friction_ms: float = 0.0  # How much of the skew friction may be, where no slack was learned.
    sticking_ms: float = 0.0  # How much later gears that stick may make it seem, with a model.

    @property
    def best_ms(self) -> float:
        return float(SKEWS_MS[self.support[WHOLE, ALONE].argmax()])

    def pack(self) -> "PackedEvidence":
        arrays = {key: getattr(self, key).astype("<f2").tobytes() for key in _SHAPES}
        return cast(PackedEvidence, vars(self) | arrays)

    @classmethod
    def unpack(cls, packed: "PackedEvidence") -> Self:
        fields: dict[str, Any] = {**packed, "followed_arms": tuple(packed["followed_arms"])}
        for key, shape in _SHAPES.items():
            fields[key] = np.frombuffer(fields[key], "<f2").astype(np.float64).reshape(shape)
        return cls(**fields)


class PackedEvidence(TypedDict):
    """The fields of `WindowEvidence`, with its arrays as float16."""

    support: bytes
    witnesses: bytes
    corners: int
    since_ns: int
    followed_arms: Sequence[str]
    lag_ms: float | None
    command_advantage: float | None
    novelty: float
    slack_ms: float
    jitter_ms: float | None
    wander_ms: float
    systematic_ms: NotRequired[float]
    friction_ms: NotRequired[float]
    sticking_ms: NotRequired[float]


class PackedWindow(TypedDict):
    """A window as it is stored and sent."""

    camera: str
    start_ns: int
    stop_ns: int
    travel_rad: dict[str, float]
    evidence: PackedEvidence | None
    patchy: bool
    method: str


@dataclass(frozen=True, eq=False)
class Window:
    """About a second of one camera: how far the arms moved, and what its picture says of that."""

    camera: str
    start_ns: int
    stop_ns: int
    # The furthest that a joint went, for each arm whose joints were there.
    travel_rad: dict[str, float] = field(default_factory=dict)
    evidence: WindowEvidence | None = None
    patchy: bool = False  # It has too few frames to say that the picture does not follow an arm.
    method: Method = "gaussian-process"

    @property
    def moved(self) -> bool:
        return any(rad > MOVING_RAD for rad in self.travel_rad.values())

    @property
    def recent_middle_ns(self) -> int:
        """The middle of the frames behind its RECENT support."""
        if self.evidence and self.method == "rigid":
            return (self.evidence.since_ns + self.stop_ns) // 2
        return self.stop_ns - RECENT_NS // 2

    def pack(self) -> PackedWindow:
        return PackedWindow(
            camera=self.camera,
            start_ns=self.start_ns,
            stop_ns=self.stop_ns,
            travel_rad=self.travel_rad,
            evidence=self.evidence.pack() if self.evidence else None,
            patchy=self.patchy,
            method=VERSIONS[self.method],
        )

    @classmethod
    def unpack(cls, packed: PackedWindow) -> Self:
        """Read a packed window. One of an unknown method comes back empty, as no evidence."""
        span = (packed["camera"], packed["start_ns"], packed["stop_ns"])
        method = next((m for m, known in VERSIONS.items() if known == packed.get("method")), None)
        if method is None:
            return cls(*span)
        evidence = WindowEvidence.unpack(packed["evidence"]) if packed["evidence"] else None
        return cls(*span, packed["travel_rad"], evidence, packed["patchy"], method)


def within(windows: Iterable[Window], start_ns: int, stop_ns: int) -> list[Window]:
    """The windows that lie mostly in that span."""
    return [w for w in windows if start_ns <= (w.start_ns + w.stop_ns) // 2 < stop_ns]
