"""What the player needs of an episode: its videos, joints and skew."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from rigd.console.messages import Json
from rigd.console.review.review_store import ReviewStore
from rigd.episode import layout
from rigd.episode.evidence import remaining, rules_of
from rigd.episode.meta import Meta
from rigd.episode.reader import EpisodeFile, correct_times
from rigd.episode.video import nominal_rate
from rigd.store.judging import rejudged_rules, what_remains
from rigd.store.state import EpisodeState
from rigd.timing.estimate import estimate
from rigd.timing.results import Skew
from rigd.timing.window import Window, within
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream, JointStream

MAX_JOINT_POINTS = 3000
JOINT_GAP_S = 0.25  # A longer one breaks the line.
MAX_SKEW_POINTS = 30
SKEW_SPAN_NS = 10_000_000_000  # Each point of the skew plot pools the evidence around it.
# A browser has six connections to a host, and a long reply would hold one while it plays.
MAX_RANGE_BYTES = 4 << 20
ONE_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))")


def video(store: ReviewStore, episode_id: str, camera: str, range_header: str) -> Response:
    """A camera's MP4, whole or in a range, straight from the episode's file."""
    with store.open(episode_id) as episode:
        cameras = episode.file[layout.GROUPS["camera"]]
        if camera not in list(cameras):
            raise HTTPException(404, f"No camera '{camera}'. There are: {', '.join(cameras)}.")
        name, size = cameras[camera]["video"].name, len(cameras[camera]["video"])
    status, start, stop, headers = 200, 0, size, {"Accept-Ranges": "bytes"}
    if wanted := ONE_RANGE.fullmatch(range_header):
        first, last, suffix = wanted.groups()
        start = max(0, size - int(suffix)) if suffix else int(first)
        stop = min(size, int(last) + 1 if last else size, start + MAX_RANGE_BYTES)
        if start >= stop:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        status, headers["Content-Range"] = 206, f"bytes {start}-{stop - 1}/{size}"
    headers["Content-Length"] = str(stop - start)
    chunks = _chunks(store, episode_id, name, start, stop)
    return StreamingResponse(chunks, status, headers, "video/mp4")


def _chunks(
    store: ReviewStore, episode_id: str, name: str, start: int, stop: int
) -> Iterator[bytes]:
    for at in range(start, stop, MAX_RANGE_BYTES):
        with store.open(episode_id) as episode:
            chunk = episode.file[name][at : min(stop, at + MAX_RANGE_BYTES)].tobytes()
        yield chunk


def playback(episode: EpisodeFile, state: EpisodeState) -> Json:
    """The frames' times and the plots, after corrections. Times are in seconds from its start."""
    meta, corrections, windows = episode.recorded, state.meta["corrections"], episode.windows()
    rules = rejudged_rules(state.history) or rules_of(meta)
    correct_times(episode, corrections)
    recording = what_remains(episode, rules)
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
                "limit_ms": rules.limit("skew", name),
                "skew": _skew(recording.skews.get(name, Skew(reason="no_evidence"))),
                "skews": _skews(
                    [w for w in windows if w.camera == name],
                    meta,
                    recording.corrections_ms.get(name, 0),
                ),
                "correction": corrections.get(name),
                "why_no_model": meta.learned[name].why_no_model if name in meta.learned else None,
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


def _skews(windows: list[Window], meta: Meta, correction_ms: float) -> list[Json]:
    count = min(MAX_SKEW_POINTS, len(within(windows, meta.start_ns, meta.stop_ns)))
    half_ns = max(SKEW_SPAN_NS, (meta.stop_ns - meta.start_ns) // MAX_SKEW_POINTS) // 2
    return [
        _skew(remaining(estimate(within(windows, at_ns - half_ns, at_ns + half_ns)), correction_ms))
        | {"time_s": (at_ns - meta.start_ns) / 1e9}
        for at_ns in np.linspace(meta.start_ns, meta.stop_ns, count, dtype=np.int64).tolist()
    ]


def _skew(skew: Skew) -> Json:
    return {key: getattr(skew, key) for key in ("skew_ms", "interval_ms", "reason", "method")}


def _positions(series: Series, meta: Meta, grid_s: NDArray[Any]) -> list[list[float | None]]:
    """Each joint's positions on the grid, with None in a gap."""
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
