"""Reads the evidence behind a verdict, so that an episode can be judged again from its file."""

from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel, TypeAdapter

from rigd.episode import layout
from rigd.episode.meta import Meta
from rigd.gates.recording import Recording, Session
from rigd.gates.rules import GateTables, Preset, Rules
from rigd.timing.results import PictureMatch, Skew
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


def _arrays(group: h5py.Group) -> dict[str, Any]:
    return {name: np.asarray(data) for name, data in group.items() if name not in layout.PAYLOADS}
