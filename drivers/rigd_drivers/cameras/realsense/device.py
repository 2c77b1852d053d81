"""Streams a RealSense through per-sensor callbacks, since the SDK's pipeline drops frames."""

import queue
import time
from contextlib import suppress

import numpy as np
import pyrealsense2 as rs

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.realsense import finding
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.cameras.realsense.sources import PIXEL_FORMATS, SensorStream, configure
from rigd_drivers.cameras.realsense.stamps import COUNTER_WRAP, NS_PER_US, MetadataLevel, read_stamp
from rigd_drivers.cameras.silence import SilenceWatch
from rigd_drivers.device import DeviceError, Item
from rigd_drivers.samples import Frame, Trouble
from rigd_drivers.streams import Stream

BACKLOG_FRAMES = 120


class RealSense:
    def __init__(self, name: str, settings: RealSenseSettings) -> None:
        self._label = f"RealSense {settings.serial}"
        self._arrived = queue.SimpleQueue[tuple[Frame, MetadataLevel] | Trouble]()
        self._overflows = 0
        self._reported_overflows = 0
        self._unplugged = False
        self._levels: dict[str, MetadataLevel] = {}
        self._opened: list[rs.sensor] = []
        self._watch = SilenceWatch(settings.streams(name), settings.fps)
        try:
            self._context = finding.local_context()
            self._device = finding.bind(self._context, settings.serial)
        except RuntimeError as error:
            raise DeviceError(f"The RealSense SDK cannot list cameras: {error}.") from error
        try:
            self._sources = configure(self._device, name, settings)
            self._context.set_devices_changed_callback(self._on_devices_changed)
            self._start()
        except (RuntimeError, DeviceError) as error:
            self.close()
            raise DeviceError(f"{self._label} does not start. {self._explain(error)}") from error

    def read(self, timeout_s: float) -> list[Item]:
        began_s = time.monotonic()
        items: list[Item] = []
        with suppress(queue.Empty):
            items += self._accept(self._arrived.get(timeout=timeout_s))
            for _ in range(self._arrived.qsize()):
                items += self._accept(self._arrived.get_nowait())
        while self._reported_overflows < self._overflows:
            self._reported_overflows += 1
            items.append(Trouble(None, "overflows", "A frame was lost while the host was busy."))
        if self._unplugged and not items:
            raise DeviceError(f"{self._label} was unplugged. Check its cable.")
        if silent := self._watch.silent_after(time.monotonic() - began_s, timeout_s):
            with suppress(RuntimeError):
                self._device.hardware_reset()  # Reopening alone does not revive a hung one.
            raise DeviceError(
                f"{self._label} sends no frames for {silent}. "
                "If this repeats, check its cable, and give it a USB 3 port of its own."
            )
        return items

    def close(self) -> None:
        self._context.set_devices_changed_callback(lambda event: None)
        while self._opened:
            sensor = self._opened.pop()
            for step in (sensor.stop, sensor.close):
                with suppress(RuntimeError):
                    step()

    def _start(self) -> None:
        # A sensor opens once, with all of its profiles: a D405 has one for both streams.
        for sensor in {id(source.sensor): source.sensor for source in self._sources}.values():
            if sensor.supports(rs.option.global_time_enabled):
                with suppress(RuntimeError):  # It only saves the SDK polling a clock we do not use.
                    sensor.set_option(rs.option.global_time_enabled, 0)
            sensor.open([source.profile for source in self._sources if source.sensor is sensor])
            self._opened.append(sensor)
        for sensor in self._opened:
            sensor.start(self._on_frame)

    def _explain(self, error: Exception) -> str:
        text = str(error)
        if "busy" in text.lower():
            return usb.in_use(*finding.video_nodes(self._device))
        if "permission" in text.lower():
            return f"Permission is denied. {finding.PERMISSION_FIX}"
        if isinstance(error, DeviceError):
            return text
        return f"The SDK says: {text}. Plug it in again, in a USB 3 port."

    def _on_devices_changed(self, event: rs.event_information) -> None:
        self._unplugged |= event.was_removed(self._device)

    def _on_frame(self, frame: rs.frame) -> None:
        host_ns = time.monotonic_ns()
        if self._arrived.qsize() >= BACKLOG_FRAMES:
            self._overflows += 1
            return
        try:
            self._arrived.put(self._copy(frame, host_ns))
        except Exception as error:  # The SDK would swallow it.
            self._arrived.put(Trouble(None, "damaged_frames", f"A frame is unreadable: {error}."))

    def _copy(self, frame: rs.frame, host_ns: int) -> tuple[Frame, MetadataLevel]:
        is_depth = frame.get_profile().stream_type() == rs.stream.depth
        source = self._sources[-1 if is_depth else 0]
        stamp, level = read_stamp(frame, host_ns, source.fixed_exposure_ns, source.on_depth_sensor)
        # A view would hold one of the SDK's few buffers, and later frames would vanish.
        pixels = np.array(frame.get_data(), order="C")
        size = (source.stream.height, source.stream.width)
        pixels = pixels.reshape(size) if is_depth else pixels.view(np.uint8).reshape(*size, -1)
        pixel_format = PIXEL_FORMATS[source.profile.format()]
        return Frame(source.stream.name, stamp, pixels, pixel_format), level

    def _accept(self, arrived: tuple[Frame, MetadataLevel] | Trouble) -> list[Item]:
        if isinstance(arrived, Trouble):
            return [arrived]
        frame, level = arrived
        self._watch.heard(frame.stream)
        if self._levels.get(frame.stream) is level:
            return [frame]
        self._levels[frame.stream] = level
        source = next(source for source in self._sources if source.stream.name == frame.stream)
        return [_describe(source, level), frame]


def _describe(source: SensorStream, level: MetadataLevel) -> Stream:
    return source.stream.model_copy(
        update={
            "clock_source": level.clock_source,
            "clock_wrap_ns": COUNTER_WRAP * NS_PER_US if level.clock_source == "device" else None,
            "seq_source": level.seq_source,
            "seq_wrap": COUNTER_WRAP if level.seq_source == "device" else None,
            "warnings": source.stream.warnings + level.warnings,
        }
    )
