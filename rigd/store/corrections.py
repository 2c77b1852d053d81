"""What the logs can say of a camera's timing in an episode. docs/corrections.md has the rules."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from rigd.gates.recording import RunFault

Source = Literal["check", "pooled", "person"]


class _Binding(BaseModel):
    """A record that may not have keys of a later release, since they could change its meaning."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Correction(_Binding):
    """A latency that was measured late: one number for one camera over a run of episodes."""

    id: str  # The same in every episode of the run.
    skew_ms: float  # It is subtracted from the file's `time_ns`.
    source: Source
    interval_ms: tuple[float, float] | None = None  # None for a person's number.
    episodes: int = 0  # How many were pooled for it.


class CameraTiming(_Binding):
    """All that is said of one camera's timing. It replaces what was said before, and never adds."""

    correction: Correction | None = None
    fault: RunFault | None = None
    why: str = ""
    by_hand: bool = False  # A person decided this, so rigd does not change it by itself.


def with_corrections(
    meta: Mapping[str, Any], corrections: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """The keys of a file's /meta that corrections change. They are given by camera, as JSON."""
    latencies = dict(meta.get("latencies", {}))
    for camera, correction in corrections.items():
        recorded = latencies.get(camera, {"latency_ms": 0, "source": "off"})
        interval_ms = correction["interval_ms"]
        latencies[camera] = recorded | {
            "latency_ms": round(recorded["latency_ms"] + correction["skew_ms"], 6),
            "interval_ms": interval_ms
            and [round(recorded["latency_ms"] + end_ms, 6) for end_ms in interval_ms],
        }
    return {"corrections": dict(corrections), "latencies": latencies}
