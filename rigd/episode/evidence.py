"""Reads the evidence behind a verdict, so that an episode can be judged again from its file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import h5py
import msgpack
import numpy as np
from pydantic import BaseModel, TypeAdapter

from rigd.episode import layout
from rigd.episode.meta import Meta
from rigd.gates.recording import Recording, Session
from rigd.gates.rules import GateTables, Preset, Rules
from rigd.timing.results import PictureMatch, Skew
from rigd.timing.window import METHOD, Window
from rigd_drivers.series import Series

_GATE_TABLES: TypeAdapter[GateTables] = TypeAdapter(GateTables)
_PRESET: TypeAdapter[Preset] = TypeAdapter(Preset)


class Estimates(BaseModel):
    """What was measured while a take was recorded, by camera or by arm."""

    skews: dict[str, Skew] = {}
    partly_watched: tuple[str, ...] = ()
    lags_ms: dict[str, float | None] = {}
    sync_drifts: dict[str, Skew] = {}
    video_frames: dict[str, int] = {}
    matches: dict[str, PictureMatch] = {}


def recording_of(meta: Meta, streams: Mapping[str, Series], estimates: Estimates) -> Recording:
    session = Session(
        termination=meta.termination,
        outcome=meta.outcome,
        check_problem=meta.check_problem,
        required_streams=meta.required_streams,
        followed_arms={name: latency.followed_arms for name, latency in meta.latencies.items()},
        has_task=bool(meta.task.strip()),
        lost=meta.lost,
    )
    return Recording(
        start_ns=meta.start_ns,
        stop_ns=meta.stop_ns,
        streams=streams,
        skews=estimates.skews,
        lags_ms=estimates.lags_ms,
        incidents=meta.incidents,
        session=session,
        sync_drifts=estimates.sync_drifts,
        partly_watched=estimates.partly_watched,
        matches=estimates.matches,
    )


def latency_ms_of(meta: Meta, stream: str) -> float:
    return meta.latencies[stream].latency_ms if stream in meta.latencies else 0


def rules_of(meta: Meta) -> Rules:
    """The limits that the take was recorded under."""
    return Rules(
        _PRESET.validate_python(meta.configuration.get("preset", "standard")),
        _GATE_TABLES.validate_python(meta.configuration.get("gates", {})),
        _GATE_TABLES.validate_python(meta.task_gates),
    )


def read_recording(file: h5py.File) -> tuple[Meta, Recording]:
    """An episode's metadata, and its recording as the gates saw it. No video is decoded."""
    meta = Meta.model_validate_json(file["meta"][()])
    estimates = Estimates.model_validate_json(file[layout.ESTIMATES][()])
    streams = {
        name: Series(
            stream,
            _arrays(file[layout.GROUPS[stream.kind]][name]),
            _arrays(file[layout.MEASURES].get(name, {})),
            estimates.video_frames.get(name),
            latency_ms=latency_ms_of(meta, name),
        )
        for name, stream in meta.streams.items()
    }
    return meta, recording_of(meta, streams, estimates)


def read_windows(file: h5py.File) -> list[Window]:
    """The stored windows of all cameras, with those from before the take."""
    if file["evidence"].attrs.get("method") != METHOD:  # They are laid out in another way.
        return []
    records = msgpack.unpackb(file[layout.WINDOWS][()].tobytes())
    return [Window.unpack(w) for r in records if r["type"] == "windows" for w in r["windows"]]


def corrected(recording: Recording, corrections_ms: Mapping[str, float]) -> Recording:
    """A recording with so much subtracted from these streams' times, and from their skews."""
    streams, skews = dict(recording.streams), dict(recording.skews)
    for name, ms in corrections_ms.items():
        series = streams[name]
        columns = {**series.columns, "time_ns": series.columns["time_ns"] - round(ms * 1e6)}
        latency_ms = series.latency_ms + ms * (series.stream.kind == "camera")
        streams[name] = replace(series, columns=columns, latency_ms=latency_ms)
        if name in skews:
            skews[name] = remaining(skews[name], ms)
    return replace(recording, streams=streams, skews=skews, corrections_ms=corrections_ms)


def remaining(skew: Skew, correction_ms: float) -> Skew:
    """What is left of a skew after a correction."""
    if change := skew.change:
        moved = replace(change, time_ns=change.time_ns - round(correction_ms * 1e6))
        skew = replace(skew, change=moved)
    if skew.skew_ms is None or skew.interval_ms is None:
        return skew
    low_ms, high_ms = (end_ms - correction_ms for end_ms in skew.interval_ms)
    return replace(skew, skew_ms=skew.skew_ms - correction_ms, interval_ms=(low_ms, high_ms))


def unconfirmed_problem(camera: str) -> str:
    """The `check_problem` of a take whose motion did not confirm a reopened camera's latency."""
    return f"Camera {camera} was reopened, and its latency is not confirmed."


def _arrays(group: h5py.Group) -> dict[str, Any]:
    return {name: np.asarray(data) for name, data in group.items() if name not in layout.PAYLOADS}
