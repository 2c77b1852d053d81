"""An episode, as lines of text."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any

from rigd.daemon.logs import one_line
from rigd.episode.reader import Episode
from rigd.store.corrections import CameraTiming
from rigd.store.log import Entry

Json = dict[str, Any]

EFFECTS = {"refuse": "Refused", "flag": "Flagged"}


def episode_lines(path: str, episode: Episode, history: Sequence[Entry]) -> list[str]:
    return [one_line(line) for line in (*_lines(path, episode), *map(_change, history))]


def _lines(path: str, episode: Episode) -> Iterator[str]:
    meta, gates = episode.meta, episode.verdict["gates"]
    duration_s = (meta["stop_ns"] - meta["start_ns"]) / 1e9
    outcome = meta["outcome"] or "no outcome"
    outcome += f" ({meta['failure_class']})" if meta["failure_class"] else ""
    verdict = "saved" if episode.verdict["saved"] else "refused"
    verdict += ", recalled" if episode.recalled else ""
    verdict += ", excluded" if meta["excluded"] else ""
    yield f"{meta['id']}  {verdict}, {outcome}, {duration_s:.1f} s"
    yield path
    yield f"Operator {meta['operator']} on {meta['station']}, rig revision {meta['rig_revision']}"
    yield from [f"Consent {meta['consent']}"] if meta["consent"] else []
    yield from [f"Excluded from training: {meta['excluded']}"] if meta["excluded"] else []
    if episode.recalled:
        yield f"Recall {episode.recalled} keeps it out of exports. `rigd recall` says why."
    yield from _task_and_labels(meta)
    yield ""
    skews_ms = {gate["stream"]: gate["value"] for gate in gates if gate["name"] == "skew"}
    streams = {**episode.cameras, **episode.depth, **episode.joints, **episode.signals}
    for name, stream in streams.items():
        line = f"{name:{max(map(len, streams))}} {len(stream):6} rows"
        if latency := meta["latencies"].get(name):
            line += f", latency {latency['latency_ms']:.1f} ms ({latency['source']})"
        if correction := meta["corrections"].get(name):
            line += f", of which {correction['skew_ms']:+.1f} ms is correction {correction['id']}"
        yield line if skews_ms.get(name) is None else f"{line}, skew {skews_ms[name]:+.1f} ms"
    yield from _learned(meta)
    yield ""
    for gate in gates:
        if gate["effect"] in EFFECTS:
            yield f"{EFFECTS[gate['effect']]} by {gate['name']}: {gate['message']}"
    if meta["termination"] == "discarded":
        yield f"If that was a slip: rigd restore {meta['id']} --success"
    yield f"{sum(gate['verdict'] == 'pass' for gate in gates)} of {len(gates)} checks passed."


def _learned(meta: Json) -> Iterator[str]:
    """How each camera was timed, and the geometry that motion gave it."""
    for camera, method in sorted(meta.get("timed_by", {}).items()):
        why = meta["learned"].get(camera, {}).get("why_no_model") or ""
        how = "by a model of the rig." if method == "rigid" else f"with no model. {why}"
        yield f"Camera {camera} was timed {how}".strip()
    for camera, geometry in meta.get("learned_geometry", {}).items():
        error_px = geometry["focal_error_px"]
        focal = f"{geometry['matrix'][0][0]:.0f}{f' ±{error_px:.0f}' if error_px else ''} px"
        poses = "".join(
            f", pose against arm {arm} to {pose['error_mm']:.0f} mm and {pose['error_deg']:.1f}°"
            for arm, pose in geometry["arms"].items()
            if None not in (pose["error_mm"], pose["error_deg"])
        )
        yield f"Camera {camera}, learned from motion with no board: focal length {focal}{poses}"


def _task_and_labels(meta: Json) -> Iterator[str]:
    yield from [f"Task: {meta['task']}"] if meta["task"] else []
    yield from (f"  or: {paraphrase}" for paraphrase in meta["paraphrases"])
    if card := meta["card"]:
        levels = "".join(f"; {factor}: {level}" for factor, level in meta["variation"].items())
        yield f"Card {card['id']}, version {card['version']}{levels}"
    yield from (f"Tag {key}={value}" for key, value in meta["tags"].items())
    yield from ["Held out"] if meta["held_out"] else []
    yield from ["A person is in view"] if meta["person_in_view"] else []
    yield from [f"Notes: {meta['notes']}"] if meta["notes"] else []
    for mark in meta["marks"]:
        yield f"Mark at {(mark['time_ns'] - meta['start_ns']) / 1e9:.1f} s: {mark['text']}"


def _retimed(camera: str, timing: CameraTiming) -> str:
    if correction := timing.correction:
        return f"corrected {camera} by {correction.skew_ms:+.1f} ms: {timing.why}"
    return f"left {camera} uncorrected: {timing.why}"


def _change(entry: Entry) -> str:
    if entry.second_review:
        what = "gave a second opinion"
    elif entry.timing:
        what = "; ".join(_retimed(camera, timing) for camera, timing in entry.timing.items())
    elif entry.incidents:
        what = f"found: {' '.join(incident.message for incident in entry.incidents)}"
    elif entry.revision:
        what = "restored it" if entry.restores else "judged it again"
    else:
        given = entry.labels.model_dump(exclude_unset=True)
        # A withdrawal matches each operator and consent that it has had, so all are shown.
        people = {
            key: f"{key} {given[key] or 'none'}" for key in given.keys() & {"operator", "consent"}
        }
        what = f"set {', '.join(people.get(key, key) for key in given)}"
    return f"{entry.at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z  {entry.by} {what}"
