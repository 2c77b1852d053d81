"""An episode's row of facts, read from its file. No video is decoded."""

import io
from typing import Any

import numpy as np

from rigd.episode.evidence import rules_of
from rigd.episode.meta import Meta
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.recording import Recording
from rigd.gates.verdict import Verdict
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.index.manifest import verdict_columns
from rigd.store.index.motion import motion_facts
from rigd.store.recalls import calibration_hash
from rigd.store.store import Store
from rigd_drivers.series import Series

COPIED = {
    *("id", "started_at", "station", "rig_revision", "shift", "operator", "consent", "task"),
    *("scene", "variation", "held_out", "outcome", "failure_class", "termination"),
}


def read_facts(store: Store, key: str) -> dict[str, Any]:
    address = store.address(key)
    with store.backend.open(key) as raw:
        size_bytes = raw.seek(0, io.SEEK_END)
        with EpisodeFile(raw, address) as episode, episode.damage_reported():
            meta, recording, sha256 = episode.recorded, episode.recording, episode.sha256
            verdict = Verdict.model_validate(episode.verdict)
            calibration = calibration_hash(episode.calibration)
    if not key.endswith(f"/{meta.id}.h5"):
        raise RigdError(f"{address} was renamed. Its ID is {meta.id}.")
    file_facts = {"key": key, "sha256": sha256, "size_bytes": size_bytes}
    return file_facts | {"calibration": calibration} | facts_of(meta, recording, verdict)


def facts_of(meta: Meta, recording: Recording, verdict: Verdict) -> dict[str, Any]:
    cameras = {n: s for n, s in recording.streams.items() if s.stream.kind == "camera"}
    jerks = [gate.value for gate in verdict.gates if gate.name == "jerk" and gate.value]
    return {
        **meta.model_dump(mode="json", include=COPIED),
        "started_s": meta.started_at.timestamp(),
        "duration_s": round((meta.stop_ns - meta.start_ns) / 1e9, 3),
        "timesteps": next((len(series.columns["time_ns"]) for series in cameras.values()), 0),
        "card": meta.card and meta.card.id,
        "card_version": meta.card and meta.card.version,
        "family": meta.card and meta.card.family,
        **verdict_columns(verdict),
        "loosened": [*loosened_gates(rules_of(meta), meta.streams), *loosened_checks(meta)],
        "cameras": [_camera(name, series, meta, verdict) for name, series in cameras.items()],
        "jerk": max(jerks, default=None),
        **motion_facts(recording, meta.segments),
    }


def _camera(name: str, series: Series, meta: Meta, verdict: Verdict) -> dict[str, Any]:
    skew = next((g for g in verdict.gates if (g.name, g.stream) == ("skew", name)), None)
    latency = meta.latencies.get(name)
    checks = (c.figures for c in meta.check if (c.part, c.subject) == ("geometry", name))
    geometry = next(checks, {})
    return {
        "name": name,
        "verdict": skew.verdict if skew else "unknown",
        "skew_ms": skew and skew.value,
        "latency_ms": latency.latency_ms if latency and latency.source != "off" else None,
        **{key: geometry.get(key) for key in ("reprojection_px", "moved_mm")},
        **{key: _median(series, key) for key in ("brightness", "contrast", "sharpness")},
    }


def _median(series: Series, measure: str) -> float | None:
    values = np.asarray(series.measures.get(measure, ()), np.float64)
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else None
