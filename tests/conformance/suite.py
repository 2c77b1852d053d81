"""What the daemon relies on from every driver. A driver's test subclasses `Conformance`.

A pedal gives presses and no samples, so its test subclasses `PedalConformance`.
"""

import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
import pytest

from rigd.capture.opening import open_device as open_of_station
from rigd.config.station import Station
from rigd.timing.clock import StreamClock
from rigd_drivers.device import DeviceError, DeviceSettings, Site
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.samples import Frame, Reading, Trouble
from rigd_drivers.streams import STREAM, CameraStream, DepthStream, JointStream, SignalStream
from tests.conformance.opening import open_device

NAME = "unit"
PATIENCE_S = 90  # Reached only by a failing test.
READ_S = 0.05


@dataclass
class Bench:
    """A driver's settings, and hands on the hardware that stands behind them."""

    settings: DeviceSettings
    site: Site
    identity: str | None  # A pattern for its name in errors. None if a loss is only silence.
    unplug: Callable[[], object]
    plug: Callable[[], object]
    hang: Callable[[], object]
    wake: Callable[[], object] = lambda: None

    def open(self):
        return closing(open_device(self.settings, NAME, self.site))

    @property
    def streams(self):
        return self.settings.streams(NAME)

    def flow(self, device):
        """See it work, and return what it says it is."""
        described = descriptions(collect(device, self.streams, 1))
        assert set(self.streams) <= set(described)
        return described


@dataclass(kw_only=True)
class StationBench(Bench):
    """For a third party's driver: the device called NAME, as the station's worker opens it."""

    station: Station

    def open(self):
        return closing(open_of_station(self.station, NAME))


@dataclass(kw_only=True)
class PedalBench(Bench):
    site: None = None
    hang: Callable[[], object] = lambda: None  # A pedal at rest is silent anyway.
    foot: Callable[[bool], object]  # Down or up.

    def open(self):
        return closing(open_pedal(self.settings))

    def flow(self, device):
        return [(press.action, press.down) for press in self.tap(device)]

    def tap(self, device):
        presses = []
        for down in (True, False):
            self.foot(down)
            presses += read_until(device, bool)
        return presses


def read_until(device, done):
    """Every item up to the read that satisfies `done(items)`."""
    items = []
    deadline_s = time.monotonic() + PATIENCE_S
    while not done(items):
        assert time.monotonic() < deadline_s, f"Gave up after {len(items)} items: {items[-3:]}"
        items += device.read(READ_S)
    return items


def samples(items, stream):
    return [item for item in items if isinstance(item, Frame | Reading) and item.stream == stream]


def descriptions(items):
    return {i.name: i for i in items if not isinstance(i, Frame | Reading | Trouble)}


def collect(device, streams, count):
    return read_until(device, lambda items: all(len(samples(items, s)) >= count for s in streams))


def failure(device):
    """The message with which the device gives up."""
    with pytest.raises(DeviceError) as raised:
        read_until(device, lambda items: False)
    return str(raised.value)


def check_frame(stream, frame):
    height, width = stream.height, stream.width
    assert isinstance(stream, DepthStream if frame.pixel_format == "z16" else CameraStream)
    assert frame.pixels.dtype == (np.uint16 if frame.pixel_format == "z16" else np.uint8)
    if frame.pixel_format == "mjpeg":
        assert cv2.imdecode(frame.pixels, cv2.IMREAD_GRAYSCALE).shape == (height, width)
        return
    shapes = {
        "rgb": (height, width, 3),
        "bgr": (height, width, 3),
        "yuyv": (height, width, 2),
        "nv12": (height * 3 // 2, width),
        "i420": (height * 3 // 2, width),
        "z16": (height, width),
    }
    assert frame.pixels.shape == shapes[frame.pixel_format]


def check_reading(stream, reading):
    assert isinstance(stream, JointStream | SignalStream)
    assert len(stream.names) == len(stream.units) == len(set(stream.names))
    for values in (reading.values, reading.velocity, reading.effort):
        if values is not None:
            assert (values.shape, values.dtype) == ((len(stream.names),), np.float64)


def check_stamp(stream, stamp):
    assert (stamp.station_ns is not None) == (stream.clock_source == "driver")
    if stream.clock_source == "device":
        assert stamp.device_ns is not None
        assert stream.clock_wrap_ns is None or 0 <= stamp.device_ns < stream.clock_wrap_ns
    if stream.clock_source == "round_trip" or stamp.request_ns is not None:
        assert stamp.request_ns <= stamp.host_ns
    assert stream.seq_wrap is None or 0 <= stamp.seq < stream.seq_wrap
    numbers = [stamp.host_ns, stamp.seq, stamp.device_ns, stamp.station_ns, stamp.to_event_ns]
    assert all(type(number) is int for number in numbers if number is not None)


class Lifecycle:
    """Needs a fixture `bench`."""

    def test_it_closes_twice_and_reopens_as_the_same_hardware(self, bench):
        seen = []
        for _ in range(2):
            with bench.open() as device:
                seen.append(bench.flow(device))
                device.close()
        assert seen[0] == seen[1]

    def test_unplugging_is_named_and_the_first_open_after_its_return_works(self, bench):
        with bench.open() as device:
            bench.flow(device)
            bench.unplug()
            if bench.identity:
                assert re.search(bench.identity, failure(device))
        if bench.identity:
            with pytest.raises(DeviceError, match=bench.identity), bench.open() as device:
                bench.flow(device)
        bench.plug()
        with bench.open() as device:
            bench.flow(device)

    def test_a_hang_never_blocks_a_read(self, bench):
        with bench.open() as device:
            bench.flow(device)
            bench.hang()
            empty_reads = 0
            deadline_s = time.monotonic() + PATIENCE_S
            try:
                while empty_reads < 10:
                    assert time.monotonic() < deadline_s
                    flowing = any(isinstance(i, Frame | Reading) for i in device.read(READ_S))
                    empty_reads = 0 if flowing else empty_reads + 1
            except DeviceError as error:
                assert re.search(bench.identity, str(error))
        bench.wake()
        with bench.open() as device:
            bench.flow(device)

    def test_settings_survive_the_trip_to_a_worker(self, bench):
        kind = type(bench.settings)
        assert kind.model_validate_json(bench.settings.model_dump_json()) == bench.settings


class Conformance(Lifecycle):
    def test_samples_are_what_their_descriptions_say(self, bench):
        began_ns = time.monotonic_ns()
        with bench.open() as device:
            items = collect(device, bench.streams, 8)
        described = {}
        for item in items:
            if isinstance(item, Frame | Reading):
                stream = described[item.stream]
                (check_frame if isinstance(item, Frame) else check_reading)(stream, item)
                check_stamp(stream, item.stamp)
                assert began_ns <= item.stamp.host_ns <= time.monotonic_ns()
            elif not isinstance(item, Trouble):
                assert STREAM.validate_json(item.model_dump_json()) == item
                assert item.clock_source != "arrival" or item.warnings
                described[item.name] = item
        assert set(bench.streams) <= set(described)
        for stream in described.values():
            assert not isinstance(stream, DepthStream) or stream.camera in described

    def test_time_and_counters_run_forward(self, bench):
        with bench.open() as device:
            items = collect(device, bench.streams, 12)
        for name in bench.streams:
            clock = StreamClock(descriptions(items)[name])
            stamps = [sample.stamp for sample in samples(items, name)]
            for before, after in pairwise(map(clock.map, stamps)):
                assert after.seq > before.seq
                assert after.time_ns > before.time_ns
                assert not after.reset
            assert all(a.host_ns <= b.host_ns for a, b in pairwise(stamps))

    def test_a_sample_outlives_later_reads_and_the_device(self, bench):
        with bench.open() as device:
            items = collect(device, bench.streams, 1)
            held = [samples(items, name)[0] for name in bench.streams]
            arrays = [s.pixels if isinstance(s, Frame) else s.values for s in held]
            copies = [array.copy() for array in arrays]
            collect(device, bench.streams, 20)
        assert all(map(np.array_equal, arrays, copies))


class PedalConformance(Lifecycle):
    def test_downs_and_ups_alternate_on_the_station_clock(self, bench):
        began_ns = time.monotonic_ns()
        with bench.open() as pedal:
            presses = bench.tap(pedal) + bench.tap(pedal)
        assert [press.down for press in presses] == [True, False, True, False]
        assert len({press.action for press in presses}) == 1
        times_ns = [began_ns, *(press.time_ns for press in presses), time.monotonic_ns()]
        assert times_ns == sorted(times_ns)
