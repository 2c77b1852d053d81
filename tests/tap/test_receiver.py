"""The receiver's rules, on simulated time."""

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd_drivers.samples import TWO_PUBLISHERS, Reading, Trouble
from rigd_drivers.streams import STREAM
from rigd_drivers.tap import receiver as limits
from rigd_drivers.tap.receiver import Receiver
from tests.tap.rig import Listener

MS = 1_000_000
START_MS = 100_000


def description(run="a", **changes):
    about = {"kind": "joints", "role": "state", "arm": "arm", "names": ["x"], "units": ["rad"]}
    header = {"v": 1, "type": "description", "stream": "s", "run": run, "clock": "here"}
    return header | about | {"publisher": f"loop {run}"} | changes


def sample(ms, run="a", **changes):
    stamps = dict.fromkeys(("before_ns", "after_ns"), round((START_MS + ms) * MS))
    header = {"v": 1, "type": "sample", "stream": "s", "run": run, "seq": int(ms)}
    return header | stamps | {"values": [ms]} | changes


class Station(Listener):
    def __init__(self):
        super().__init__(Receiver("here"))

    def send(self, ms, *messages, peer=b"peer"):
        now_ns = round((START_MS + ms) * MS)
        for message in messages:
            payload = message if isinstance(message, bytes) else msgpack.packb(message)
            self.items += self.device.receive(peer, payload, now_ns)
        self.items += self.device.tick(now_ns)

    def publish(self, start_ms, stop_ms, *runs):
        for ms in range(start_ms, stop_ms, 10):
            for run in runs:
                self.send(ms, *([description(run)] if (ms - start_ms) % 1000 == 0 else []))
                self.send(ms, sample(ms, run))

    def values(self):
        return [reading.values[0] for reading in self.readings()]


@pytest.fixture
def station():
    return Station()


def test_a_description_is_delivered_only_when_it_is_news(station):
    station.publish(0, 3000, "a")
    assert len(station.descriptions()) == 1
    station.send(3000, description(units=["deg"]), sample(3000))
    station.publish(3010, 3100, "b")
    assert [stream.units[0] for stream in station.descriptions()] == ["rad", "deg", "rad"]
    assert station.values() == list(range(0, 3100, 10))
    assert not station.troubles()


def test_samples_wait_for_their_description_but_not_for_ever(station):
    station.send(0, sample(0), sample(0, stream="mute"))
    station.send(900, description())
    station.send(2100)
    stream, reading, trouble = station.items
    assert (stream.name, reading.stamp.host_ns) == ("s", START_MS * MS)
    assert (trouble.stream, trouble.counter) == ("mute", "undescribed")


def test_two_publishers_silence_the_stream_until_one_has_gone(station):
    station.publish(0, 1000, "a")
    station.publish(1000, 4000, "a", "b")
    station.publish(4000, 8000, "a")
    assert not [ms for ms in station.values() if 1010 <= ms <= 6490]
    assert station.values()[-1] == 7990
    troubles = station.troubles(TWO_PUBLISHERS)
    assert len(troubles) == 6
    assert "loop a and loop b" in troubles[0].message


def test_the_queued_samples_of_a_replaced_publisher_are_no_conflict(station):
    station.publish(0, 100, "a")
    station.send(200, description("b"), sample(150, "b"), sample(100, "a"), sample(160, "b"))
    assert station.values()[-3:] == [90, 150, 160]
    assert not station.troubles()


def test_unknown_keys_are_ignored_and_non_finite_values_reach_the_gates(station):
    station.send(0, description(colour="red"), sample(0, values=[float("nan")], mood=1))
    assert np.isnan(station.values()).tolist() == [True]


@pytest.mark.parametrize(
    ("message", "counter", "cause"),
    [
        (b"", "malformed", "not msgpack"),
        (b'{"v": 1}', "malformed", "not msgpack"),
        (b"\x91" * 5000, "malformed", "not msgpack"),
        (b"\xdd\xff\xff\xff\xff", "malformed", "not msgpack"),
        ([1, 2], "malformed", "not a msgpack map"),
        (sample(0, v=2), "malformed", "version"),
        (sample(0, type="news"), "malformed", "'type'"),
        (sample(0, stream="../x\n"), "malformed", "'../x?', 'stream'"),
        (sample(0, seq=-1), "malformed", "'seq'"),
        (sample(0, device_ns=2**63), "malformed", "'device_ns'"),
        (sample(0, values=["1"]), "malformed", "'values.0'"),
        (sample(0, velocity=[]), "malformed", "1 names, but 0 values"),
        (sample(0, pad="x" * 70_000), "oversized", "65536"),
        (sample(5), "bad_stamp", "monotonic"),
        (sample(0, before_ns=0), "bad_stamp", "monotonic"),
        (sample(0, after_ns=START_MS * MS - 1), "bad_stamp", "monotonic"),
        (description(kind="camera"), "malformed", "'kind'"),
        (description(role="follower"), "malformed", "'role'"),
        (description(names=["x", "x"], units=["m", "m"]), "malformed", "different names"),
        (description(units=[]), "malformed", "one unit for each"),
        (description(rate_hz=float("nan")), "malformed", "'rate_hz'"),
        (description(grippers={"y": {"open": 1, "closed": 0}}), "malformed", "not in 'names'"),
        (description(limits={"x": [0, float("inf")]}), "malformed", "finite"),
        (description(loop={"key": b"bytes"}), "malformed", "bytes"),
        (
            {"v": 1, "type": "pong", "clock": "x", "ping_ns": 2**61, "pong_ns": 0},
            "malformed",
            "pong",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_counted_and_dropped_and_the_stream_goes_on(
    station, message, counter, cause
):
    station.send(0, description(), message)
    station.send(1, sample(1))
    (trouble,) = station.troubles()
    assert trouble.counter == counter
    assert cause in trouble.message
    assert station.values() == [1]


def test_a_flood_of_runs_or_streams_is_bounded(station):
    station.send(0, *[description(str(run)) for run in range(limits.MAX_RUNS + 3)])
    assert len(station.troubles("too_many")) == 3
    for number in range(limits.MAX_STREAMS + 2):
        ms, name = 3000 * (number + 1), {"stream": f"s{number}"}
        station.send(ms)
        station.send(ms, description(**name), sample(ms, **name))
    assert len(station.readings()) == limits.MAX_STREAMS
    assert "same name in every run, and restart rigd" in station.troubles()[-1].message


def test_a_flood_is_also_measured_in_bytes(station):
    names = [f"v{index}" for index in range(1024)]
    wide = sample(0, values=[0.5] * 1024)
    station.send(0, description(names=names, units=["N"] * 1024), *[wide] * 2000)
    size_bytes = len(station.readings()) * len(msgpack.packb(wide))
    assert size_bytes == pytest.approx(16 << 20, rel=0.01)
    (trouble,) = station.troubles()
    assert trouble.counter == "too_fast" and "16 MiB" in trouble.message


def test_a_flood_is_cut_off_for_its_second_and_costs_other_publishers_nothing(station, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGES_A_SECOND", 4)
    station.send(50, description(), *map(sample, range(50)))
    station.send(60, description(stream="calm"), sample(60, stream="calm"), peer=b"other")
    station.send(1000, sample(1000))
    assert station.values() == [0, 1, 2, 60, 1000]
    assert [trouble.counter for trouble in station.troubles()] == ["too_fast"]


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
KEYS = [*description(), *sample(0), "loop", "hardware", "limits", "grippers", "rate_hz", "problem"]


@given(st.dictionaries(st.sampled_from(KEYS), anything, max_size=2), st.binary(max_size=30))
def test_no_message_raises_and_whatever_is_delivered_can_be_stored(changes, noise):
    station = Station()
    station.send(0, noise, description() | changes, sample(0) | changes, sample(0))
    station.send(5000)
    assert station.items  # At least the noise is reported.
    for item in station.items:
        if isinstance(item, Trouble):
            assert item.message.isprintable()
        elif not isinstance(item, Reading):
            assert STREAM.validate_json(item.model_dump_json()) == item


def remote_errors_ms(drift_ppm, out_jitter_ms, back_jitter_ms, jump_ms=0, seconds=20, seed=0):
    """A publisher at 100 Hz on another clock. Gives true times, errors and stated bounds."""
    random, station, events = np.random.default_rng(seed), Station(), []

    def remote_ns(ms):
        jumped_ms = jump_ms if ms > seconds * 500 else 0
        return round((ms * (1 + drift_ppm / 1e6) + jumped_ms + 5e8) * MS)

    for ms in range(0, seconds * 1000, 10):
        stamps = dict.fromkeys(("before_ns", "after_ns"), remote_ns(ms))
        events.append((ms + 0.1, sample(ms, **stamps) if ms else description(clock="there")))
        if ms % 50 == 0:
            there_ms = ms + 0.1 + random.uniform(0, out_jitter_ms)
            times = {"ping_ns": (START_MS + ms) * MS, "pong_ns": remote_ns(there_ms)}
            pong = {"v": 1, "type": "pong", "clock": "there"} | times
            events.append((there_ms + 0.1 + random.uniform(0, back_jitter_ms), pong))
    for ms, message in sorted(events, key=lambda event: event[0]):
        station.send(ms, message)
    assert station.device.peers_to_ping() == {b"peer"}
    true_ms = np.array(station.values())
    mapped_ms = np.array([r.stamp.station_ns for r in station.readings()]) / MS - START_MS
    assert np.all(np.diff(mapped_ms) > 0)
    bounds_ms = np.array([r.stamp.station_error_ns for r in station.readings()]) / MS
    return true_ms, np.abs(mapped_ms - true_ms), bounds_ms


@pytest.mark.parametrize(
    ("drift_ppm", "out_ms", "back_ms", "typical_ms"),
    [(50, 0.3, 0.3, 0.05), (200, 20, 0, 0.5), (-200, 0, 20, 0.5), (200, 20, 20, 0.5)],
)
def test_a_remote_clock_stays_within_its_stated_error(drift_ppm, out_ms, back_ms, typical_ms):
    runs = [remote_errors_ms(drift_ppm, out_ms, back_ms, seed=seed) for seed in range(4)]
    true_ms, errors_ms, bounds_ms = map(np.concatenate, zip(*runs, strict=True))
    assert len(true_ms) == 4 * 1999
    assert np.all(errors_ms <= bounds_ms)
    assert np.median(errors_ms) < typical_ms
    assert np.median(bounds_ms) < 1.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("jump_ms", [-60_000, 60_000])
def test_a_remote_clock_that_jumps_costs_a_few_samples_and_misplaces_none(jump_ms, seed):
    true_ms, errors_ms, _ = remote_errors_ms(0, 0.3, 0.3, jump_ms, seconds=4, seed=seed)
    assert len(true_ms) > 390
    assert errors_ms.max() < 0.3


def test_a_remote_publisher_that_answers_no_ping_is_not_believed(station):
    station.send(0, description(clock="there"), sample(0))
    station.send(2100)
    assert [item.counter for item in station.items] == ["unmapped_clock"]
