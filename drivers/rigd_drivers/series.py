"""A whole stream of a recording, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from rigd_drivers.streams import Stream


@dataclass(frozen=True)
class Series:
    """One stream's rows. Joints and signals may reach beyond the recording on both sides."""

    stream: Stream
    # Always `time_ns`. Where known: `host_ns`, `seq`, `device_ns`, `request_ns`, `exposure_ns`,
    # `clock_error_ns`; `position`, `velocity` and `effort` for joints; `values` for signals.
    columns: Mapping[str, NDArray[Any]]
    measures: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # Of each picture.
    video_frames: int | None = None
    measured_time: bool = True  # False where `time_ns` is only the row number over the rate.
    latency_ms: float = 0.0  # What was subtracted from a camera's stamps to give `time_ns`.
