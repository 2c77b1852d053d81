"""Judges a take from its journals, and writes its file. Recovery after a crash does the same."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from rigd.episode.assembly import AssembledTake, assemble
from rigd.episode.durable import publish, sync_folder
from rigd.episode.evidence import (
    Estimates,
    latency_ms_of,
    recording_of,
    rules_of,
    unconfirmed_problem,
)
from rigd.episode.learned_geometry import LearnedGeometry, learned_geometry
from rigd.episode.meta import Meta, Segment
from rigd.episode.video import count_frames, mux
from rigd.episode.writer import DepthFrames, EpisodeContent, Video, write_episode
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Recording
from rigd.gates.segments import segments
from rigd.store.store import Store
from rigd.timing.estimate import estimate, picture_match
from rigd.timing.lag import lags_of
from rigd.timing.results import Skew, SkewChange, confirms_latency
from rigd.timing.sync import drifts_by_events
from rigd.timing.window import MOVING_RAD, Window, within
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream

log = logging.getLogger(__name__)

MAX_UNWATCHED_NS = 3_000_000_000
T = TypeVar("T")


def file_take(store: Store, take_id: str, plugin_gates: PluginGates | None = None) -> Path | None:
    """File a take, and return its path, or None if nothing had been recorded.

    It is safe to kill at any point, and to call again.
    """
    folder = store.journals / take_id
    path = store.locate(take_id)
    if path is None and (assembly := assemble(folder)):
        try:
            path = _write(store, folder, assembly, plugin_gates)
        finally:
            # On a full disk these would keep the room that a retry needs.
            for partial in folder.glob("*.partial"):
                partial.unlink()
    if path:
        # An earlier call may have been killed just before it did this.
        for shelf in path.parents[:3]:
            sync_folder(shelf)
    shutil.rmtree(folder, ignore_errors=True)
    return path


def _write(
    store: Store, folder: Path, assembly: AssembledTake, plugin_gates: PluginGates | None
) -> Path:
    pictures = dict(_pictures(folder, assembly))
    frames = {
        name: count_frames(video.path) if video.path else 0
        for name, video in pictures.items()
        if isinstance(video, Video)
    }
    streams = {
        name: Series(
            assembly.meta.streams[name],
            rows.columns,
            rows.measures,
            frames.get(name),
            latency_ms=latency_ms_of(assembly.meta, name),
        )
        for name, rows in assembly.rows.items()
    }
    packed = (w for each in assembly.evidence if each["type"] == "windows" for w in each["windows"])
    windows: list[Window] = _attempt(lambda: list(map(Window.unpack, packed)), [])
    # With no skew the take is refused, and its file keeps the evidence.
    estimates = _attempt(lambda: _estimates(assembly, streams, windows), Estimates())
    estimates.video_frames = frames
    meta = _with_confirmation(assembly.meta, estimates, windows)
    recording = recording_of(meta, streams, estimates)
    verdict = judge(recording, rules_of(meta), plugin_gates)
    found: tuple[Segment, ...] = _attempt(lambda: _segments(recording), ())
    timed_by = {camera: skew.method for camera, skew in estimates.skews.items() if skew.method}
    geometry: dict[str, LearnedGeometry] = _attempt(lambda: _geometry(meta), {})
    meta = meta.model_copy(
        update={"segments": found, "timed_by": timed_by, "learned_geometry": geometry}
    )
    partial, path = folder / "episode.partial", store.path_of(meta.id, saved=verdict.saved)
    content = EpisodeContent(
        meta, verdict, estimates, streams, pictures, assembly.calibration, assembly.evidence
    )
    write_episode(partial, content)
    publish(partial, path)
    return path


def _attempt(measure: Callable[[], T], nothing: T) -> T:
    """The measurement, or `nothing` if it raises, so that the take is filed all the same."""
    try:
        return measure()
    except Exception:
        log.exception("A take could not be measured in full.")
        return nothing


def _estimates(
    assembly: AssembledTake, streams: dict[str, Series], windows: Sequence[Window]
) -> Estimates:
    meta, skews = assembly.meta, _skews(assembly, windows)
    own = within(windows, meta.start_ns, meta.stop_ns)
    estimates = Estimates(
        skews=skews,
        partly_watched=tuple(
            camera
            for camera in sorted(skews)
            if _unwatched_ns(assembly, camera, windows) > MAX_UNWATCHED_NS
        ),
        lags_ms=lags_of(streams),
        matches={
            camera: picture_match([window for window in own if window.camera == camera], skew)
            for camera, skew in skews.items()
        },
    )
    if any(result.part == "sync" and result.verdict != "off" for result in meta.check):
        estimates.sync_drifts = drifts_by_events(streams, meta.start_ns, meta.stop_ns)
    return estimates


def _segments(recording: Recording) -> tuple[Segment, ...]:
    return tuple(Segment(**segment.model_dump()) for segment in segments(recording))


def _geometry(meta: Meta) -> dict[str, LearnedGeometry]:
    return {
        camera: learned_geometry(learned.model, stream)
        for camera, learned in meta.learned.items()
        if learned.model and isinstance(stream := meta.streams.get(camera), CameraStream)
    }


def _pictures(folder: Path, assembly: AssembledTake) -> Iterator[tuple[str, Video | DepthFrames]]:
    """Each picture stream's part of the take. Videos are muxed into `folder`."""
    for name, rows in assembly.rows.items():
        track = assembly.tracks[name]
        sizes_bytes, packets = track.packet_sizes[: len(rows)], track.packets(len(rows))
        if track.stream.kind == "depth":
            yield name, DepthFrames(track.codec, sizes_bytes, (data for data, _ in packets))
        elif track.stream.kind == "camera" and track.codec and sizes_bytes:
            path = folder / f"{name}.mp4.partial"
            mux(path, track.stream, track.codec, packets)
            yield name, Video(track.codec, path)
        elif track.stream.kind == "camera":
            yield name, Video(track.codec, None)


def _skews(assembly: AssembledTake, windows: Sequence[Window]) -> dict[str, Skew]:
    meta, skews = assembly.meta, {}
    reopened = any(incident.kind == "reopened" for incident in meta.incidents)
    for camera in {window.camera for window in windows}:
        seen = [window for window in windows if window.camera == camera]
        earlier = [] if reopened else within(seen, -(1 << 63), meta.start_ns)
        skews[camera] = estimate(within(seen, meta.start_ns, meta.stop_ns), earlier)
    for record in assembly.evidence:
        if record["type"] == "alarm" and record["camera"] in skews:
            change = SkewChange(**record["change"])
            skew = skews[record["camera"]]
            if change.time_ns < meta.stop_ns:
                skews[record["camera"]] = replace(skew, change=skew.change or change)
    return skews


def _unwatched_ns(assembly: AssembledTake, camera: str, windows: Sequence[Window]) -> int:
    """The length of the longest run of a camera's frames that the monitor did not see."""
    time_ns = assembly.rows[camera].time_ns if camera in assembly.rows else np.zeros(0, np.int64)
    seen = sorted((w.start_ns, w.stop_ns) for w in windows if w.camera == camera)
    holes = zip(
        [assembly.meta.start_ns, *(stop_ns for _, stop_ns in seen)],
        [*(start_ns for start_ns, _ in seen), assembly.meta.stop_ns],
        strict=True,
    )
    runs = (time_ns[(time_ns >= start_ns) & (time_ns < stop_ns)] for start_ns, stop_ns in holes)
    return max((int(np.ptp(run)) for run in runs if len(run)), default=0)


def _with_confirmation(meta: Meta, estimates: Estimates, windows: Sequence[Window]) -> Meta:
    """Mark each latency that the take's own motion confirms.

    After a reopening, one that is not confirmed becomes a problem of the shift check.
    """
    latencies, problem, rules = dict(meta.latencies), meta.check_problem, rules_of(meta)
    skews = {c: skew for c, skew in estimates.skews.items() if c not in estimates.partly_watched}
    own = within(windows, meta.start_ns, meta.stop_ns)
    moved = {arm for window in own for arm, rad in window.travel_rad.items() if rad > MOVING_RAD}
    for camera, latency in meta.latencies.items():
        skew = skews.get(camera, Skew(reason="no_evidence"))
        if confirms_latency(skew, rules.limit("skew", camera)):
            latencies[camera] = latency.model_copy(update={"confirmed": True})
        elif (
            not latency.confirmed
            and (skew.followed_arms or not moved.isdisjoint(latency.followed_arms))
            and rules.effect("skew", camera) == "refuse"
        ):
            problem = problem or unconfirmed_problem(camera)
    return meta.model_copy(update={"latencies": latencies, "check_problem": problem})
