"""The simulated station through the real clock mapping, picture measures and gates."""

from collections import defaultdict

import cv2
import numpy as np
import pytest

from rigd.gates.judge import judge
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.clock import StreamClock
from rigd_drivers.samples import Reading
from rigd_drivers.series import Series
from tests.sim.stations import MS, devices, event, station

START_S, STOP_S = 2, 12


def complaints(camera, *events, seed=0, start_s=START_S, stop_s=STOP_S, **options):
    rig = station(*events, only=camera, seed=seed, **options)
    clocks = {name: StreamClock(stream) for name, stream in rig.streams.items()}
    columns, measures, meter = defaultdict(list), defaultdict(list), PictureMeter()
    for device, latency_ms in [(camera, devices()[camera].true_delay_ms), ("arm", 0)]:
        for _, sample in rig.samples(device, start_s - 2, stop_s + 0.5):
            mapped = clocks[sample.stream].map(sample.stamp)
            time_ns = mapped.time_ns - round(latency_ms * MS)
            row = {"time_ns": time_ns, "seq": mapped.seq, "clock_error_ns": mapped.error_ns}
            if isinstance(sample, Reading):
                columns[sample.stream].append({**row, "position": sample.values})
            elif start_s <= time_ns / 1e9 < stop_s:
                columns[sample.stream].append(row)
                measures[sample.stream].append(measure(meter, sample))
    series = {
        name: Series(stream, table(columns[name]), table(measures[name]))
        for name, stream in rig.streams.items()
    }
    recording = Recording(start_s * 1000 * MS, stop_s * 1000 * MS, series, {}, {"arm": 70})
    verdict = judge(recording, Rules("standard", {}))
    return [gate for gate in (*verdict.refusals, *verdict.flags) if gate.name != "skew"]


def measure(meter, frame):
    if frame.pixel_format == "z16":
        return measure_depth(frame.pixels)
    return meter.measure(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY))


def table(rows):
    return {key: np.array([row[key] for row in rows]) for key in (rows[0] if rows else ())}


@pytest.mark.parametrize(("camera", "seed"), [("top", 0), ("wrist", 1)])
def test_clean_work_trips_no_gate(camera, seed):
    assert complaints(camera, seed=seed, depth=True) == []


@pytest.mark.parametrize(
    ("fault", "amount", "gate"),
    [
        ("drops", 10, "dropped_frames"),
        ("freeze", 0, "frozen_picture"),
        ("cover", 0, "covered_lens"),
    ],
)
def test_a_fault_trips_its_gate(fault, amount, gate):
    found = complaints("top", event(2.4, fault, "top", amount), stop_s=6, width=160)
    assert gate in [finding.name for finding in found]
