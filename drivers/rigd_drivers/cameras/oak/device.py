"""Reads frames from an OAK."""

import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import depthai as dai
import numpy as np

from rigd_drivers.cameras.oak import frames
from rigd_drivers.cameras.oak.finding import connect
from rigd_drivers.cameras.oak.pipeline import build
from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.cameras.silence import SilenceWatch
from rigd_drivers.cameras.usb import USB2_WARNING
from rigd_drivers.device import DeviceError, Item
from rigd_drivers.samples import Frame, Stamp, Trouble
from rigd_drivers.streams import CameraStream, DepthStream, Hardware, Stream

BACKLOG_FRAMES = 60
DEPTH_SCALE_M = 0.001
SDK_CLOCK_WARNING = (
    "The SDK's clock sync gave a stamp that ran backwards or lay in the future, so rigd maps the "
    "camera's own clock instead. If this repeats, update depthai."
)


class Oak:
    def __init__(self, name: str, settings: OakSettings) -> None:
        self._name = name
        self._settings = settings
        self._label = f"OAK {settings.serial}"
        self._watch = SilenceWatch(settings.streams(name), settings.fps)
        self._described: dict[str, Stream] = {}
        self._last_station_ns: dict[str, int] = {}
        self._sdk_clock_holds = True
        self._cleanup = ExitStack()
        device = connect(settings)
        self._cleanup.callback(device.close)
        try:
            self._start(device)
        except (RuntimeError, ValueError, DeviceError) as error:
            self.close()
            raise DeviceError(f"{self._label} does not start. {error}") from error

    def read(self, timeout_s: float) -> list[Item]:
        began_s = time.monotonic()
        try:
            dai.MessageQueue.waitAny(list(self._queues.values()), timedelta(seconds=timeout_s))
            messages = [(s, m) for s, queue in self._queues.items() for m in queue.tryGetAll()]
        except (dai.MessageQueue.QueueException, RuntimeError) as error:
            raise DeviceError(
                f"{self._label} was unplugged, or has crashed. Check its cable and its power."
            ) from error
        host_ns = time.monotonic_ns()
        items = [item for stream, m in messages for item in self._accept(stream, m, host_ns)]
        if silent := self._watch.silent_after(time.monotonic() - began_s, timeout_s):
            waits_for_pulses = self._settings.sync in ("slave", "trigger")
            check = (
                "that pulses reach its sync input" if waits_for_pulses else "its cable and power"
            )
            raise DeviceError(f"{self._label} sends no frames for {silent}. Check {check}.")
        return items

    def close(self) -> None:
        with suppress(RuntimeError):
            self._cleanup.close()

    def _start(self, device: dai.Device) -> None:
        device.setMaxReconnectionAttempts(0)  # A reconnection inside the SDK would go unseen.
        self._hardware = Hardware(
            model=str(device.getDeviceName()) or "OAK",
            serial=self._settings.serial,
            firmware=f"depthai {dai.__version__}",  # The SDK carries the firmware, and boots it.
            settings=self._settings.capture_settings(),
        )
        on_usb2 = device.getUsbSpeed() in (dai.UsbSpeed.LOW, dai.UsbSpeed.FULL, dai.UsbSpeed.HIGH)
        self._warnings = (USB2_WARNING,) if on_usb2 else ()
        pipeline = dai.Pipeline(device)
        outputs = build(pipeline, device, self._settings)
        self._queues = {
            stream: output.createOutputQueue(maxSize=BACKLOG_FRAMES, blocking=False)
            for stream, output in zip(self._settings.streams(self._name), outputs, strict=True)
        }
        self._cleanup.callback(pipeline.stop)
        pipeline.start()

    def _accept(self, stream: str, message: dai.ADatatype, host_ns: int) -> list[Item]:
        is_colour = stream == self._name
        try:
            if not isinstance(message, dai.ImgFrame):
                raise ValueError("it is not a picture")
            pixels = frames.nv12_pixels(message) if is_colour else frames.depth_pixels(message)
        except (ValueError, TypeError) as error:
            return [Trouble(stream, "damaged_frames", f"A frame is unreadable: {error}.")]
        self._watch.heard(stream)
        stamp = self._checked(stream, frames.read_stamp(message, host_ns))
        frame = Frame(stream, stamp, pixels, "nv12" if is_colour else "z16")
        description = self._describe(stream, message)
        if self._described.get(stream) == description:
            return [frame]
        self._described[stream] = description
        return [description, frame]

    def _checked(self, stream: str, stamp: Stamp) -> Stamp:
        """The stamp, without the SDK's host time once that has stopped making sense.

        Until then the SDK's two-way sync beats any fit to arrivals.
        """
        station_ns = stamp.station_ns or 0
        self._sdk_clock_holds &= self._last_station_ns.get(stream, 0) < station_ns <= stamp.host_ns
        self._last_station_ns[stream] = station_ns
        return stamp if self._sdk_clock_holds else replace(stamp, station_ns=None)

    def _describe(self, stream: str, frame: dai.ImgFrame) -> Stream:
        common: dict[str, Any] = {
            "name": stream,
            "rate_hz": self._settings.fps,
            "clock_source": "driver" if self._sdk_clock_holds else "device",
            "seq_source": "device",
            "hardware": self._hardware,
            "width": frame.getWidth(),
            "height": frame.getHeight(),
            "intrinsics": frames.read_intrinsics(frame),
        }
        if stream != self._name:
            aligned = tuple(map(tuple, np.eye(4).tolist()))
            return DepthStream(
                camera=self._name, scale_m=DEPTH_SCALE_M, camera_from_depth=aligned, **common
            )
        sync = self._settings.sync
        return CameraStream(
            sync="slave" if sync == "trigger" else sync,
            warnings=self._warnings + (() if self._sdk_clock_holds else (SDK_CLOCK_WARNING,)),
            **common,
        )
