"""An episode's row of facts, read from its file. No video is decoded."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from rigd.episode.evidence import rules_of
from rigd.episode.meta import Meta, Segment
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Motion
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import Verdict
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.index.manifest import verdict_columns
from rigd.store.recalls import calibration_hash
from rigd.store.store import Store
from rigd_drivers.series import Series

PATH_MOMENTS = 6
SPEED_STEP_S = 0.1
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
        **_motion(recording, meta.segments),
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


def _motion(recording: Recording, segments: Sequence[Segment]) -> dict[str, Any]:
    """The few figures of an episode's motion that the report compares."""
    arms = sorted(GateInput(recording, Rules()).robot, key=lambda motion: motion.stream.name)
    arms = [motion for motion in arms if motion.arm_names]
    duration_s = (recording.stop_ns - recording.start_ns) / 1e9
    if not arms or duration_s <= SPEED_STEP_S:
        return {}
    angles_deg = _angles_deg(arms, np.arange(0, duration_s, SPEED_STEP_S))
    moments_s = (np.arange(PATH_MOMENTS) + 0.5) * duration_s / PATH_MOMENTS
    facts = {
        "speed_deg_s": float(np.abs(np.diff(angles_deg, axis=0)).mean() / SPEED_STEP_S),
        "spread_deg": float(angles_deg.std(axis=0).mean()),
        "path_deg": _angles_deg(arms, moments_s).ravel().tolist(),
    }
    grasps = (segment for segment in segments if segment.kind == "gripper_closing")
    if grasp := min(grasps, key=lambda segment: segment.stop_ns, default=None):
        grasping = [motion for motion in arms if motion.stream.name == grasp.stream] or arms
        grasp_s = np.array([(grasp.stop_ns - recording.start_ns) / 1e9])
        facts["grasp_deg"] = _angles_deg(grasping, grasp_s)[0].tolist()
    return facts


def _angles_deg(arms: Sequence[Motion], time_s: Any) -> Any:
    return np.degrees(np.hstack([motion.at(time_s)[:, ~motion.is_gripper] for motion in arms]))
