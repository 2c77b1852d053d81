"""An episode, as lines of text."""

from collections.abc import Iterator
from pathlib import Path

from rigd.daemon.logs import one_line
from rigd.episode.reader import Episode

EFFECTS = {"refuse": "Refused", "flag": "Flagged"}


def episode_lines(path: Path, episode: Episode) -> list[str]:
    return [one_line(line) for line in _lines(path, episode)]


def _lines(path: Path, episode: Episode) -> Iterator[str]:
    meta, gates = episode.meta, episode.verdict["gates"]
    duration_s = (meta["stop_ns"] - meta["start_ns"]) / 1e9
    outcome = meta["outcome"] or "no outcome"
    outcome += f" ({meta['failure_class']})" if meta["failure_class"] else ""
    verdict = "saved" if episode.verdict["saved"] else "refused"
    yield f"{meta['id']}  {verdict}, {outcome}, {duration_s:.1f} s"
    yield str(path)
    yield f"Operator {meta['operator']} on {meta['station']}, rig revision {meta['rig_revision']}"
    yield from (f"{key.title()}: {meta[key]}" for key in ("task", "notes") if meta[key])
    for mark in meta["marks"]:
        yield f"Mark at {(mark['time_ns'] - meta['start_ns']) / 1e9:.1f} s: {mark['text']}"
    yield ""
    skews_ms = {gate["stream"]: gate["value"] for gate in gates if gate["name"] == "skew"}
    streams = {**episode.cameras, **episode.depth, **episode.joints, **episode.signals}
    for name, stream in streams.items():
        line = f"{name:{max(map(len, streams))}} {len(stream):6} rows"
        if latency := meta["latencies"].get(name):
            line += f", latency {latency['latency_ms']:.1f} ms ({latency['source']})"
        yield line if skews_ms.get(name) is None else f"{line}, skew {skews_ms[name]:+.1f} ms"
    yield ""
    for gate in gates:
        if gate["effect"] in EFFECTS:
            yield f"{EFFECTS[gate['effect']]} by {gate['name']}: {gate['message']}"
    yield f"{sum(gate['verdict'] == 'pass' for gate in gates)} of {len(gates)} checks passed."
