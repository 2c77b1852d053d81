"""Checks rates and stamps, with the same gates that will judge the episodes."""

from collections.abc import Iterator, Mapping

import numpy as np

from rigd.config.station import Station
from rigd.episode.rows import join
from rigd.gates.judge import judge
from rigd.gates.recording import Recording
from rigd.setup.doctor import Note
from rigd.setup.probing.probe import ProbedDevice
from rigd_drivers.series import Series

TIMING_GATES = {
    "clock": "stamps",
    "time_order": "stamps",
    "frame_gap": "rate",
    "joint_gap": "rate",
    "dropped_frames": "rate",
    "frame_rate": "rate",
    "joint_rate": "rate",
    "phase": "sync",
}
CLOCKS = {
    "device": "Stamped by the device's clock",
    "driver": "Stamped by its driver",
    "round_trip": "Stamped between request and reply",
    "arrival": "Stamped on arrival",
}
JITTER_QUANTILE = 0.95
MARGIN_NS = 250_000_000  # Earlier rows are left out, as the clock fit had not settled.


def device_notes(station: Station, name: str, probed: ProbedDevice) -> Iterator[Note]:
    if probed.problem:
        yield Note("device", name, "problem", probed.problem)
    elif silent := [s for s in station.devices[name].streams(name) if s not in probed.rows]:
        advice = "Start your teleoperation loop, or `rigd teleop`, and run this again."
        yield Note("device", name, "problem", f"Nothing publishes {', '.join(silent)}. {advice}")
    else:
        models = {stream.hardware.model for stream in probed.streams.values()} - {""}
        yield Note("device", name, "ok", f"{', '.join(sorted(models)) or 'It'} delivers samples.")
    warnings = [warning for stream in probed.streams.values() for warning in stream.warnings]
    for warning in dict.fromkeys(warnings):
        yield Note("device", name, "warning", warning)
    for messages in probed.troubles.values():
        yield Note("device", name, "warning", f"{messages[-1]} ({len(messages)}x)")


def timing_notes(
    station: Station, devices: Mapping[str, ProbedDevice], start_ns: int, stop_ns: int
) -> Iterator[Note]:
    series = {}
    for probed in (each for each in devices.values() if not each.problem):
        for name, batches in probed.rows.items():
            rows = join(batches)
            settled = rows.select(rows.time_ns >= start_ns - MARGIN_NS)
            series[name] = Series(probed.streams[name], settled.columns)
    verdict = judge(Recording(start_ns, stop_ns, series, skews={}, lags_ms={}), station.rules)
    objections = [
        Note(
            TIMING_GATES[gate.name],
            gate.stream,
            "problem" if gate.effect == "refuse" else "warning",
            gate.message,
        )
        for gate in verdict.gates
        if gate.name in TIMING_GATES and gate.verdict == "fail" and gate.effect != "none"
    ]
    for name, each in series.items():
        own = [note for note in objections if note.subject == name]
        faulted = {note.check for note in own}
        yield from (
            note for note in _measured(each, start_ns, stop_ns) if note.check not in faulted
        )
        yield from own


def rate_text(rate_hz: float, declared_hz: float | None) -> str:
    return f"{rate_hz:.1f} Hz" + (f", of {declared_hz:g} declared" if declared_hz else "")


def _measured(series: Series, start_ns: int, stop_ns: int) -> Iterator[Note]:
    stream, time_ns = series.stream, series.columns["time_ns"]
    inside = (time_ns >= start_ns) & (time_ns < stop_ns)
    intervals_ms = np.diff(time_ns[inside]) / 1e6
    if not intervals_ms.any():
        yield Note("rate", stream.name, "warning", "Too few samples came to tell. Run this again.")
        return
    yield Note(
        "rate", stream.name, "ok", f"{rate_text(1000 / intervals_ms.mean(), stream.rate_hz)}."
    )
    jitter_ms = np.quantile(np.abs(intervals_ms - np.median(intervals_ms)), JITTER_QUANTILE)
    age_ms = np.median((series.columns["host_ns"] - time_ns)[inside]) / 1e6
    yield Note(
        "stamps",
        stream.name,
        "ok",
        f"{CLOCKS[stream.clock_source]}, with {jitter_ms:.1f} ms of jitter, "
        f"{age_ms:.1f} ms before arrival.",
    )
