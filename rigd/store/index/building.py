"""Gathers a day's facts from manifests, the cache and the episodes' files. It decodes no video."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rigd.episode.durable import write_whole
from rigd.episode.evidence import rules_of
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.meta import Meta, Segment
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Motion
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.gates.verdict import Verdict
from rigd.store.backends.backend import Progress, UnreachableError
from rigd.store.index import manifest
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.recalls import calibration_hash
from rigd.store.store import Store
from rigd.store.take_skews import packed_skews
from rigd_drivers.series import Series

PATH_MOMENTS = 6
SPEED_STEP_S = 0.1
COPIED = {
    *("id", "started_at", "station", "rig_revision", "shift", "operator", "consent", "task"),
    *("scene", "variation", "held_out", "outcome", "failure_class", "termination"),
}


def facts_of_day(
    store: Store,
    manifests: list[pa.Table],
    keys: list[str],
    cache_file: Path,
    progress: Progress,
) -> tuple[pa.Table, list[str]]:
    """A row for each key, and a sentence on each file that cannot be read.

    Only files that no manifest describes are opened, and `cache_file` keeps what they said.
    """
    remembered = []
    with suppress(FileNotFoundError):
        if (table := manifest.unpack(cache_file.read_bytes())) is not None:
            remembered.append(table)
    kept = [manifest.among(table, keys, "key") for table in remembered]
    described = [manifest.among(table, keys, "key") for table in manifests]
    known = {key for table in (*kept, *described) for key in table["key"].to_pylist()}
    rows, problems = [], []
    for key in progress([key for key in keys if key not in known], "Reading new episodes"):
        try:
            rows.append(read_facts(store, key))
        except UnreachableError:
            raise
        except RigdError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{store.address(key)} cannot be read: {error.strerror}.")
    own = manifest.once_each([*kept, pa.Table.from_pylist(rows, manifest.FACTS)])
    if rows or len(own) < sum(map(len, remembered)):
        with suppress(OSError):  # The disk may be full.
            write_whole(cache_file, manifest.pack(own))
    return manifest.once_each([own, *described]), problems


def read_facts(store: Store, key: str) -> dict[str, Any]:
    """An episode's row of the manifest, read from its file."""
    address, (_, day, name) = store.address(key), key.removesuffix(".h5").split("/")
    if not ID_PATTERN.fullmatch(name) or day_of(name) != day:
        raise RigdError(f"{address} was renamed or moved, and is not counted.")
    with store.backend.open(key) as raw:
        size_bytes = raw.seek(0, io.SEEK_END)
        with EpisodeFile(raw, address) as episode, episode.damage_reported():
            meta, recording, sha256 = episode.recorded, episode.recording, episode.sha256
            verdict = Verdict.model_validate(episode.verdict)
            calibration = calibration_hash(episode.calibration)
            skews = packed_skews(episode)
    if name != meta.id:
        raise RigdError(f"{address} was renamed. Its ID is {meta.id}.")
    file_facts = {"key": key, "sha256": sha256, "size_bytes": size_bytes, "skews": skews}
    return file_facts | {"calibration": calibration} | _figures(meta, recording, verdict)


def _figures(meta: Meta, recording: Recording, verdict: Verdict) -> dict[str, Any]:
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
        **manifest.verdict_columns(verdict),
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
