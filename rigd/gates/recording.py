"""What the gates look at, whether it comes from journals, an episode file or another dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rigd.timing.results import PictureMatch, Skew
from rigd_drivers.series import Series

Outcome = Literal["success", "failure"]
Termination = Literal["operator", "time_limit", "discarded", "interrupted"]
IncidentKind = Literal[
    "device_lost",
    "reopened",
    "clock_changed",
    "clock_reset",
    "seam",
    "cut_short",
    "moved",
    "shaken",
]


@dataclass(frozen=True)
class Incident:
    """Something that happened to a stream, or to the station when `stream` is None."""

    time_ns: int
    stream: str | None
    kind: IncidentKind
    message: str


@dataclass(frozen=True)
class RunFault:
    """What the takes around a take showed of one camera's skew in it, which no shift repairs."""

    # It holds a `step`, or may lie on either side of one, or is part of a `drift`, or of a run
    # that is `beyond` the limit and cannot be corrected.
    kind: Literal["step", "drift", "beyond"]
    verdict: Literal["fail", "unknown"]
    effect: Literal["refuse", "flag"]
    size_ms: float
    message: str


@dataclass(frozen=True)
class Session:
    """What only a recorder knows about a take."""

    termination: Termination | None  # None while the take goes on.
    outcome: Outcome | None
    check_problem: str | None  # Why the shift check did not hold, if it did not.
    required_streams: tuple[str, ...]
    followed_arms: Mapping[str, tuple[str, ...]]  # By each camera, in the shift check.
    has_task: bool = True
    lost: str | None = None  # Why the operator was told that it could not be saved.


@dataclass(frozen=True)
class Recording:
    """One take's streams, with what was measured of them."""

    start_ns: int
    stop_ns: int
    streams: Mapping[str, Series]
    skews: Mapping[str, Skew]  # A camera that is absent has no evidence.
    lags_ms: Mapping[str, float | None]  # By arm.
    incidents: tuple[Incident, ...] = ()
    session: Session | None = None  # None for another recorder's data.
    # By camera: its skew at the take's last sync event, minus that at the first.
    sync_drifts: Mapping[str, Skew] = field(default_factory=dict)
    partly_watched: tuple[str, ...] = ()  # Cameras whose skew does not cover all their frames.
    matches: Mapping[str, PictureMatch] = field(default_factory=dict)  # By camera.
    # By stream: what a correction has subtracted from `time_ns` since the take was cut.
    corrections_ms: Mapping[str, float] = field(default_factory=dict)
    run_faults: Mapping[str, RunFault] = field(default_factory=dict)  # By camera.
