"""Gates on whether each stream's rows are there, in order, and made of numbers."""

from collections.abc import Iterator

import numpy as np

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, sentence, title
from rigd.gates.verdict import Finding

CLOCK_ERROR_QUANTILE = 0.9  # One slow read does not make a bad clock.
SHORTEST_SILENCE_S = 1.0  # In a live window, a slow stream may simply not be due yet.


def missing_stream(inputs: GateInput) -> Iterator[Finding]:
    session, streams = inputs.recording.session, inputs.recording.streams
    if inputs.live and inputs.duration_s < SHORTEST_SILENCE_S:
        return
    for name in session.required_streams if session else streams:
        if inputs.live and name in streams:
            continue  # Its rows may lie before the window, so the gap gates judge its silence.
        advice = inputs.advice(name, "Check that its device or publisher runs.")
        missing = name not in streams or not len(inputs.inside(streams[name]))
        message = f"Nothing came from the {name} stream. {advice}"
        yield inputs.builder("missing_stream", name).fail_if(missing, message)


def clock(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams():
        builder, error_ns = inputs.builder("clock", name), series.columns.get("clock_error_ns")
        if changes := inputs.incidents(name, "clock_changed", "clock_reset"):
            when = inputs.at(inputs.moment_s(changes[0].time_ns))
            why = sentence(changes[0].message)
            yield builder.failed(f"{title(series)}'s clock changed{when}: {why} Record it again.")
        elif inputs.incidents(name, "device_lost"):
            # Its gap refuses the take, and names the cause. A new mapping always starts unsure.
            yield builder.unknown(
                f"{title(series)} was lost for a while, so its clock started afresh."
            )
        elif inputs.live or error_ns is None or not len(error_ns):
            yield builder.unknown(f"{title(series)} does not say how good its clock is.")
        else:
            error_ms = float(np.quantile(error_ns / 1e6, CLOCK_ERROR_QUANTILE))
            yield builder.at_most(
                error_ms,
                f"{title(series)}'s times may be {error_ms:.0f} ms off, and the limit is "
                f"{builder.limit:g} ms. Check its connection and the load on the computer.",
            )


def time_order(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams():
        time_s = inputs.time_s(series)
        before_s, after_s = time_s[:-1], time_s[1:]
        # Readings that arrive together may share a stamp. Two exposures cannot.
        wrong = after_s <= before_s if series.stream.kind == "camera" else after_s < before_s
        wrong &= (before_s >= 0) & (after_s < inputs.duration_s)
        when = inputs.at(float(before_s[wrong][0])) if wrong.any() else ""
        yield inputs.builder("time_order", name).fail_if(
            wrong.any(),
            f"{title(series)}'s time goes backwards or stands still{when}. Check what stamps it.",
            int(wrong.sum()),
        )


def non_finite(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("joints", "signal"):
        time_s = inputs.time_s(series)
        broken = np.zeros(len(time_s), dtype=bool)
        for key in ("position", "values", "velocity", "effort"):
            column = series.columns.get(key)
            if column is None or not column.size or len(column) != len(time_s):
                continue
            bad = ~np.isfinite(column).reshape(len(column), -1)
            if key in ("velocity", "effort"):
                bad &= ~bad.all(axis=0)  # A joint that never has one does not measure it.
            broken |= bad.any(axis=1)
        broken &= inputs.is_inside(time_s)
        when = inputs.at(float(time_s[broken][0])) if broken.any() else ""
        yield inputs.builder("non_finite", name).fail_if(
            broken.any(),
            f"{title(series)} has a value that is not a number{when}. Check what publishes it.",
            int(broken.sum()),
        )


def video_frames(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera"):
        builder, rows = inputs.builder("video_frames", name), len(series.columns["time_ns"])
        if series.video_frames is None:
            yield builder.unknown(f"{title(series)}'s video was not counted.")
            continue
        advice = "Check how it was written." if inputs.is_foreign else "Check the disk and the log."
        # Frames after the last row are never read. A skew shows that those before are in place.
        is_timed = inputs.skew(name).skew_ms is not None
        has_spare_frames = inputs.is_foreign and is_timed and series.video_frames > rows
        yield builder.fail_if(
            series.video_frames != rows and not has_spare_frames,
            f"{title(series)}'s video has {series.video_frames} frames for {rows} rows, so "
            f"pictures and times may not match. {advice}",
            series.video_frames - rows,
        )


MISSING_STREAM = Gate("missing_stream", missing_stream, live=True, rank=50)
CLOCK = Gate("clock", clock, unit="ms", follows="skew", live=True, rank=60)
TIME_ORDER = Gate("time_order", time_order, live=True, rank=70)
VIDEO_FRAMES = Gate("video_frames", video_frames, rank=120)
NON_FINITE = Gate("non_finite", non_finite, live=True, rank=130)
