"""Opens a station's device. A third party's driver is checked, and named in its errors."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from operator import index

import numpy as np
from numpy.typing import NDArray

from rigd.config.station import Station
from rigd.errors import RigdError
from rigd.plugins import Plugin
from rigd_drivers.device import Device, DeviceError, Item, Site
from rigd_drivers.driver import Driver
from rigd_drivers.samples import Frame, Reading, Stamp, Trouble
from rigd_drivers.streams import STREAM, CameraStream, DepthStream, Stream, check_channels

DESCRIBED_WITHIN_S = 5.0
STAMP_WITHIN_NS = 60_000_000_000  # Of now. A time that is further off is from another clock.
INT64 = range(-(2**63), 2**63)


def open_device(station: Station, name: str, site: Site | None = None) -> Device:
    """Opens the station's device of that name, or raises DeviceError."""
    if problem := station.driver_problems.get(name):
        raise DeviceError(problem)
    plugin, settings, site = station.drivers[name], station.devices[name], site or station.site
    if plugin.is_built_in:
        return plugin.record.open(name, settings, site)
    with _named_in_errors(plugin):
        device = plugin.record.open(name, settings, site)
    return CheckedDevice(device, plugin, settings.streams(name), is_camera=name in station.cameras)


class _BadItem(Exception):
    """A driver gave what cannot be recorded. The message completes "The driver gave..."."""


class CheckedDevice:
    """Passes on only items that can be recorded, with copies of their arrays.

    A driver may hand over one buffer again and again, which would change samples in the queue.
    """

    def __init__(
        self, device: Device, plugin: Plugin[Driver], required: Collection[str], *, is_camera: bool
    ) -> None:
        self._device, self._plugin = device, plugin
        self._required, self._is_camera = set(required), is_camera
        self._streams: dict[str, Stream] = {}
        self._described_by_s = time.monotonic() + DESCRIBED_WITHIN_S

    def read(self, timeout_s: float) -> Sequence[Item]:
        with _named_in_errors(self._plugin):
            items = self._device.read(timeout_s)
            _require(isinstance(items, list | tuple), f"a {type(items).__name__} and not a list")
            checked = [self._checked(item) for item in items]
            if self._streams and time.monotonic() > self._described_by_s:
                missing = ", ".join(sorted(self._required - self._streams.keys()))
                _require(not missing, f"no stream called {missing}")
            return checked

    def close(self) -> None:
        with _named_in_errors(self._plugin):
            self._device.close()

    def _checked(self, item: object) -> Item:
        if isinstance(item, Stream):
            return self._described(STREAM.validate_json(item.model_dump_json()))
        if isinstance(item, Trouble):
            return Trouble(item.stream and str(item.stream), str(item.counter), str(item.message))
        if not isinstance(item, Frame | Reading):
            raise _BadItem(f"a {type(item).__name__}, which is neither a stream nor a sample")
        if (stream := self._streams.get(item.stream)) is None:
            raise _BadItem(f"a sample of '{item.stream}' before describing that stream")
        item = replace(item, stamp=_checked_stamp(item.stamp, stream))
        if isinstance(item, Frame):
            return _checked_frame(item, stream)
        return _checked_reading(item, stream)

    def _described(self, stream: Stream) -> Stream:
        if isinstance(stream, CameraStream | DepthStream):
            _require(self._is_camera, "pictures from a device that is not under [cameras]")
            sides = (stream.width, stream.height)
            is_even = isinstance(stream, DepthStream) or not any(side % 2 for side in sides)
            _require(is_even and min(sides) > 0, "a size that is not even and above zero")
            _require(stream.rate_hz is None or stream.rate_hz > 0, f"a rate of {stream.rate_hz} Hz")
        elif self._is_camera and stream.name in self._required:
            raise _BadItem(f"channels and not pictures for '{stream.name}'")
        else:
            check_channels(stream)
        self._streams[stream.name] = stream
        return stream


def _checked_stamp(stamp: Stamp, stream: Stream) -> Stamp:
    given = {key: getattr(stamp, key) for key in Stamp.__slots__ if key != "after_seam"}
    source = stream.clock_source
    needed = {"device": "device_ns", "driver": "station_ns", "round_trip": "request_ns"}.get(source)
    _require(not needed or given[needed] is not None, f"no {needed} for clock source '{source}'")
    numbers = {}
    for key, value in given.items():
        if value is not None or key in ("host_ns", "seq"):
            is_whole = isinstance(value, int | np.integer) and index(value) in INT64
            _require(is_whole, f"a stamp whose {key} is not a whole number")
            numbers[key] = index(value)
    for key in numbers.keys() & {"host_ns", "station_ns", "request_ns"}:
        is_near = abs(numbers[key] - time.monotonic_ns()) < STAMP_WITHIN_NS
        _require(is_near, f"a {key} that is not from time.monotonic_ns()")
    return Stamp(**numbers, after_seam=bool(stamp.after_seam))


def _checked_frame(frame: Frame, stream: Stream) -> Frame:
    if not isinstance(stream, CameraStream | DepthStream):
        raise _BadItem(f"a Frame for '{stream.name}', which takes a Reading")
    height, width, pixels = stream.height, stream.width, np.array(frame.pixels, order="C")
    colour = {
        **dict.fromkeys(("rgb", "bgr"), (height, width, 3)),
        **dict.fromkeys(("nv12", "i420"), (height * 3 // 2, width)),
        "yuyv": (height, width, 2),
        "mjpeg": (pixels.size,),
    }
    is_depth = isinstance(stream, DepthStream)
    shapes, dtype = ({"z16": (height, width)}, np.uint16) if is_depth else (colour, np.uint8)
    _require(
        pixels.shape == shapes.get(frame.pixel_format) and pixels.dtype == dtype,
        f"{pixels.dtype} pixels of shape {pixels.shape} as '{frame.pixel_format}', "
        f"for a {stream.kind} stream of {width}x{height}",
    )
    return replace(frame, pixels=pixels)


def _checked_reading(reading: Reading, stream: Stream) -> Reading:
    if isinstance(stream, CameraStream | DepthStream):
        raise _BadItem(f"a Reading for '{stream.name}', which takes a Frame")

    def row(values: object) -> NDArray[np.float64]:
        array, count = np.array(values, np.float64), len(stream.names)
        _require(array.shape == (count,), f"values of shape {array.shape} for {count} channels")
        return array

    velocity, effort = (v if v is None else row(v) for v in (reading.velocity, reading.effort))
    return Reading(reading.stream, reading.stamp, row(reading.values), velocity, effort)


def _require(is_met: bool, otherwise: str) -> None:
    if not is_met:
        raise _BadItem(otherwise)


@contextmanager
def _named_in_errors(plugin: Plugin[Driver]) -> Iterator[None]:
    try:
        with plugin.named_in_errors(DeviceError, _BadItem):
            yield
    except _BadItem as bad:
        raise DeviceError(f"The {plugin} gave {bad}. Report this to its author.") from None
    except DeviceError as error:
        raise DeviceError(f"The {plugin} says: {error}") from error
    except RigdError as error:
        raise DeviceError(str(error)) from error
