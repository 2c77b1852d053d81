"""Refuses a take in which a force sensor reads too much."""

import rigd


def force(inputs):
    for name, series in inputs.streams("signal"):
        if set(series.stream.units) == {"N"}:
            time_s = inputs.time_s(series)
            in_take = series.columns["values"][(time_s >= 0) & (time_s <= inputs.duration_s)]
            peak_n = abs(in_take).max(initial=0)
            message = f"The {name} sensor read {peak_n:.0f} N. Press more gently."
            yield inputs.builder("force", name).at_most(peak_n, message)


GATE = rigd.Gate("force", force, limit=40, unit="N", live=True)  # Nothing later undoes a peak.
