"""Gates on whether each stream's rows are there, in order, and made of numbers."""

from collections.abc import Iterator

import numpy as np

from rigd.gates.gate_input import GateInput, sentence, title
from rigd.gates.verdict import Finding

CLOCK_ERROR_QUANTILE = 0.9  # One slow read does not make a bad clock.
SHORTEST_SILENCE_S = 1.0  # In a live window, a slow stream may simply not be due yet.


def missing_stream(take: GateInput) -> Iterator[Finding]:
    session, streams = take.recording.session, take.recording.streams
    if take.live and take.duration_s < SHORTEST_SILENCE_S:
        return
    for name in session.required_streams if session else streams:
        if take.live and name in streams:
            continue  # Its rows may lie before the window, so the gap gates judge its silence.
        advice = take.cause(name, 0, take.duration_s) or "Check that its device or publisher runs."
        missing = name not in streams or not len(take.inside(streams[name]))
        message = f"Nothing came from the {name} stream. {advice}"
        yield take.check("missing_stream", name).fail_if(missing, message)


def clock(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams():
        check, error_ns = take.check("clock", name), series.columns.get("clock_error_ns")
        if changes := take.incidents(name, "clock_changed", "clock_reset", to_s=take.duration_s):
            when = take.at(take.moment_s(changes[0].time_ns))
            why = sentence(changes[0].message)
            yield check.failed(f"{title(series)}'s clock changed{when}: {why} Record it again.")
        elif take.incidents(name, "device_lost", to_s=take.duration_s):
            # Its gap refuses the take, and names the cause. A new mapping always starts unsure.
            yield check.unknown(
                f"{title(series)} was lost for a while, so its clock started afresh."
            )
        elif take.live or error_ns is None or not len(error_ns):
            yield check.unknown(f"{title(series)} does not say how good its clock is.")
        else:
            error_ms = float(np.quantile(error_ns / 1e6, CLOCK_ERROR_QUANTILE))
            yield check.at_most(
                error_ms,
                f"{title(series)}'s times may be {error_ms:.0f} ms off, and the limit is "
                f"{check.limit:g} ms. Check its connection and the load on the computer.",
            )


def time_order(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams():
        time_s = take.time_s(series)
        before_s, after_s = time_s[:-1], time_s[1:]
        # Readings that arrive together may share a stamp. Two exposures cannot.
        wrong = after_s <= before_s if series.stream.kind == "camera" else after_s < before_s
        wrong &= (before_s >= 0) & (after_s < take.duration_s)
        when = take.at(float(before_s[wrong][0])) if wrong.any() else ""
        yield take.check("time_order", name).fail_if(
            wrong.any(),
            f"{title(series)}'s time goes backwards or stands still{when}. Check what stamps it.",
            int(wrong.sum()),
        )


def non_finite(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("joints", "signal"):
        time_s = take.time_s(series)
        broken = np.zeros(len(time_s), dtype=bool)
        for key in ("position", "values", "velocity", "effort"):
            column = series.columns.get(key)
            if column is None or not column.size or len(column) != len(time_s):
                continue
            bad = ~np.isfinite(column).reshape(len(column), -1)
            if key in ("velocity", "effort"):
                bad &= ~bad.all(axis=0)  # A joint that never has one does not measure it.
            broken |= bad.any(axis=1)
        broken &= (time_s >= 0) & (time_s < take.duration_s)
        when = take.at(float(time_s[broken][0])) if broken.any() else ""
        yield take.check("non_finite", name).fail_if(
            broken.any(),
            f"{title(series)} has a value that is not a number{when}. Check what publishes it.",
            int(broken.sum()),
        )


def video_frames(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("camera"):
        check, rows = take.check("video_frames", name), len(series.columns["time_ns"])
        if series.video_frames is None:
            yield check.unknown(f"{title(series)}'s video was not counted.")
            continue
        advice = "Check how it was written." if take.foreign else "Check the disk and the log."
        # Frames after the last row are never read. A skew shows that those before are in place.
        is_timed = (found := take.recording.skews.get(name)) and found.skew_ms is not None
        has_spare_frames = take.foreign and is_timed and series.video_frames > rows
        yield check.fail_if(
            series.video_frames != rows and not has_spare_frames,
            f"{title(series)}'s video has {series.video_frames} frames for {rows} rows, so "
            f"pictures and times may not match. {advice}",
            series.video_frames - rows,
        )
