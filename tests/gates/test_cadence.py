from dataclasses import replace

import numpy as np
import pytest

from rigd.gates.judge import judge
from rigd.gates.recording import Incident
from rigd.gates.rules import Rules
from rigd_drivers.series import Series
from rigd_drivers.streams import SignalStream
from tests.gates import takes as t

TAKE = t.clean(20)


@pytest.mark.parametrize("drops", [0, 1, 12])
def test_drops_are_counted_from_arrival_times_despite_jitter(drops):
    errors = []
    for random in map(np.random.default_rng, range(10)):
        late_ns = random.exponential(5e6, 600).clip(max=25e6).astype(np.int64)
        take = t.with_columns(TAKE, "top", time_ns=TAKE.streams["top"].columns["time_ns"] + late_ns)
        take = t.without_rows(take, "top", random.choice(range(20, 580), drops, replace=False))
        take = t.with_columns(take, "top", seq=np.arange(600 - drops))
        found = {f.name: f.value for f in judge(take, Rules()).gates if f.stream == "top"}
        errors.append(abs(round(6 * found["dropped_frames"]) - drops))
        assert found["frame_rate"] < 0.4
    assert max(errors) <= 1 and errors.count(0) >= 8


def test_a_counter_that_wraps_shows_only_real_drops():
    take = t.with_columns(t.with_stream(TAKE, "top", seq_wrap=256), "top", seq=np.arange(600) % 256)
    assert t.finding(take, "dropped_frames", "top").value == 0
    every_other = t.without_rows(take, "top", slice(1, 599, 2))
    assert t.finding(every_other, "dropped_frames", "top").value == pytest.approx(50, abs=0.2)


def test_a_gap_of_just_three_periods_passes():
    take = t.without_rows(TAKE, "top", [100, 101])
    time_ns = take.streams["top"].columns["time_ns"] + 2_000_000 * (np.arange(598) == 100)
    assert t.complaints(t.with_columns(take, "top", time_ns=time_ns)) == []


@pytest.mark.parametrize("rows", [slice(0, 30), slice(570, None)])
def test_silence_at_either_end_is_a_gap(rows):
    assert t.finding(t.without_rows(TAKE, "top", rows), "frame_gap", "top").value > 1000


def test_a_joint_gap_outside_the_take_does_not_count():
    assert t.complaints(t.without_rows(TAKE, "state", slice(10, 90))) == []


def test_a_lost_device_explains_its_gap():
    unplugged = Incident(int(t.ns(6)), "top", "device_lost", "It was unplugged. Plug it in")
    take = replace(t.without_rows(TAKE, "top", slice(150, 210)), incidents=(unplugged,))
    assert judge(take, Rules()).refusals[0].message == (
        "The top camera sent nothing for 2.0 s at 5.0 s, and the limit is 100 ms. "
        "It was unplugged. Plug it in."
    )


@pytest.mark.parametrize("rows", [1, 50])
def test_a_signal_with_no_rate_may_fall_silent_unless_its_device_was_lost(rows):
    columns = {"time_ns": t.ns(1 + np.arange(rows) / 10), "values": np.zeros((rows, 1))}
    force = Series(SignalStream(name="force", names=("z",), units=("N",)), columns)
    session = replace(TAKE.session, required_streams=(*TAKE.session.required_streams, "force"))
    take = replace(TAKE, streams={**TAKE.streams, "force": force}, session=session)
    assert t.complaints(take) == []
    lost = Incident(int(t.ns(6)), "force", "device_lost", "It was unplugged.")
    assert t.complaints(replace(take, incidents=(lost,))) == [("joint_gap", "force", "refuse")]


def test_joints_at_the_cameras_rate_suit_webcams_and_other_recorders():
    take = t.clean(joint_hz=29)
    assert ("joint_rate", "state", "refuse") in t.complaints(take)
    assert t.complaints(take, Rules("webcam")) == []
    assert t.complaints(replace(take, session=None)) == []
    assert t.complaints(t.clean(joint_hz=49)) == []


def test_made_up_times_prove_nothing():
    take = replace(t.with_series(TAKE, "top", measured_time=False), session=None)
    for gate in ("frame_gap", "dropped_frames", "frame_rate"):
        found = t.finding(take, gate, "top")
        assert (found.verdict, found.effect) == ("unknown", "none")


def test_an_error_in_a_measured_latency_is_not_phase():
    take = t.with_stream(t.with_stream(TAKE, "top", sync="master"), "wrist", sync="slave")
    time_ns = take.streams["top"].columns["time_ns"] + 6_000_000
    take = t.with_series(t.with_columns(take, "top", time_ns=time_ns), "wrist", latency_ms=6)
    assert t.finding(take, "phase").value == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("every", "effect"), [(3, "flag"), (100, "none")])
def test_a_joint_stream_that_loses_samples_for_half_of_a_take_is_flagged(every, effect):
    name, series = next((n, s) for n, s in TAKE.streams.items() if s.stream.kind == "joints")
    take = t.with_columns(TAKE, name, seq=np.arange(len(series.columns["time_ns"])))
    lost = np.flatnonzero(t.during(take, name, 5, 15))[::every]
    found = t.finding(t.without_rows(take, name, lost), "dropped_samples", name)
    assert (found.effect, found.value) == (effect, pytest.approx(50 / every, abs=0.1))
