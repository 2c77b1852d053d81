"""What the player needs of an episode. Times are in seconds from its start."""

from typing import Any

import h5py
import msgpack
import numpy as np
from numpy.typing import NDArray

from rigd.console.messages import Json
from rigd.episode import layout
from rigd.episode.evidence import read_recording, rules_of
from rigd.episode.meta import Meta
from rigd.episode.video import nominal_rate
from rigd.timing.estimate import estimate
from rigd.timing.results import Skew
from rigd.timing.window import METHOD, Window, within
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream, JointStream

MAX_JOINT_POINTS = 3000
JOINT_GAP_S = 0.25  # A longer one breaks the line.
MAX_SKEW_POINTS = 30
SKEW_SPAN_NS = 10_000_000_000  # Each point of the skew plot pools the evidence around it.


def playback(file: h5py.File) -> Json:
    meta, recording = read_recording(file)
    windows = _windows(file)
    duration_s = (meta.stop_ns - meta.start_ns) / 1e9
    rows = [len(s.columns["time_ns"]) for s in recording.streams.values()]
    grid_s = np.linspace(0, duration_s, min(MAX_JOINT_POINTS, max([2, *rows])))
    return {
        "duration_s": duration_s,
        "cameras": [
            {
                "name": name,
                "size": [series.stream.width, series.stream.height],
                "rate_hz": float(nominal_rate(series.stream)),
                "times_s": _numbers(_seconds(series, meta)),
                "limit_ms": rules_of(meta).limit("skew", name),
                "skew": _skew(recording.skews.get(name, Skew(reason="no_evidence"))),
                "skews": _skews([w for w in windows if w.camera == name], meta),
            }
            for name, series in recording.streams.items()
            if isinstance(series.stream, CameraStream)
        ],
        "joint_times_s": _numbers(grid_s),
        "joints": [
            series.stream.model_dump(include={"name", "arm", "role", "names", "units"})
            | {"positions": _positions(series, meta, grid_s)}
            for series in recording.streams.values()
            if isinstance(series.stream, JointStream) and len(series.columns["time_ns"])
        ],
    }


def _windows(file: h5py.File) -> list[Window]:
    """Only the method that made them can read them."""
    if file["evidence"].attrs.get("method") != METHOD:
        return []
    records = msgpack.unpackb(file[layout.WINDOWS][()].tobytes())
    return [Window.unpack(w) for r in records if r["type"] == "windows" for w in r["windows"]]


def _skews(windows: list[Window], meta: Meta) -> list[Json]:
    count = min(MAX_SKEW_POINTS, len(within(windows, meta.start_ns, meta.stop_ns)))
    half_ns = max(SKEW_SPAN_NS, (meta.stop_ns - meta.start_ns) // MAX_SKEW_POINTS) // 2
    return [
        _skew(estimate(within(windows, time_ns - half_ns, time_ns + half_ns)))
        | {"time_s": (time_ns - meta.start_ns) / 1e9}
        for time_ns in np.linspace(meta.start_ns, meta.stop_ns, count, dtype=np.int64).tolist()
    ]


def _skew(skew: Skew) -> Json:
    return {"skew_ms": skew.skew_ms, "interval_ms": skew.interval_ms, "reason": skew.reason}


def _positions(series: Series, meta: Meta, grid_s: NDArray[Any]) -> list[list[float | None]]:
    """By joint."""
    order = np.argsort(series.columns["time_ns"], kind="stable")
    times_s = _seconds(series, meta)[order]
    gaps_s = np.diff(times_s, prepend=-np.inf, append=np.inf)[np.searchsorted(times_s, grid_s)]
    return [
        _numbers(np.where(gaps_s > JOINT_GAP_S, np.nan, np.interp(grid_s, times_s, joint)))
        for joint in series.columns["position"][order].T
    ]


def _seconds(series: Series, meta: Meta) -> NDArray[Any]:
    return np.asarray((series.columns["time_ns"] - meta.start_ns) / 1e9)


def _numbers(values: NDArray[Any]) -> list[float | None]:
    return list(np.where(np.isfinite(values), values.round(4), np.array(None)).tolist())
