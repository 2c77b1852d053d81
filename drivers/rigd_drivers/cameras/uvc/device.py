"""Reads frames from a webcam or a capture card."""

import errno
import time
from contextlib import suppress

from pydantic import ValidationError

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.found import Mode, offered
from rigd_drivers.cameras.silence import SilenceWatch
from rigd_drivers.cameras.uvc import abi, finding, locking
from rigd_drivers.cameras.uvc.node import CapturedBuffer, VideoNode
from rigd_drivers.cameras.uvc.pictures import Unpacker
from rigd_drivers.cameras.uvc.settings import UvcSettings
from rigd_drivers.cameras.uvc.stamps import KernelStamper
from rigd_drivers.device import DeviceError, Item, Site
from rigd_drivers.samples import LIGHT_CHANGED, Frame, Trouble
from rigd_drivers.streams import CameraStream, Hardware

SAME_RATE_SHARE = 0.02  # So that 29.97 passes for 30.
BANDWIDTH_FIX = 'Move it to another USB controller, or use format = "mjpeg" or a smaller size.'


class UvcCamera:
    def __init__(self, name: str, settings: UvcSettings, site: Site) -> None:
        self._name = name
        self._settings = settings
        self._attached = finding.bind(settings)
        self._label = f"{self._attached.camera.model} ({finding.binding(settings)})"
        self._watch = SilenceWatch([name], settings.fps)
        self._warnings: list[str] = []
        self._modes_before: dict[abi.Cid, int] = {}
        self._described: tuple[str, str] | None = None
        self._last_was_damaged = False
        self._lock_file = site.run_dir / f"{name}.lock.json"
        try:
            self._node = VideoNode(self._attached.path)
        except OSError as error:
            raise self._explain(error) from error
        try:
            self._start()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise self._explain(error) from error
            raise

    def read(self, timeout_s: float) -> list[Item]:
        captured = self._capture(timeout_s)
        if captured is None:
            return []
        if self._settings.side_by_side:
            pictures = self._unpacker.halves(captured.data)
        else:
            pictures = [whole] if (whole := self._unpacker.whole(captured.data)) else None
        streams = self._settings.streams(self._name)
        if not self._note_frame(captured, pictures is not None) or pictures is None:
            message = "A frame arrived damaged. Check the camera's cable."
            return [Trouble(stream, "damaged_frames", message) for stream in streams]
        stamp = self._stamper.stamp(captured)
        frames = [Frame(s, stamp, *picture) for s, picture in zip(streams, pictures, strict=True)]
        return [*self._new_descriptions(), *frames, *self._watch_light(captured)]

    def close(self) -> None:
        while self._modes_before:  # Leave it as other programs expect to find it.
            self._node.set(*self._modes_before.popitem())
        self._node.close()

    def _start(self) -> None:
        self._unpacker = self._negotiate()
        self._node.start()
        self._modes_before = locking.read_modes(self._node)
        self._lock = lock = self._choose_lock()
        self._light = locking.LightWatch(lock.brightness) if lock.brightness else None
        self._warnings += locking.hold(self._node, lock, self._settings)
        self._focus = lock.values.get(abi.Cid.FOCUS_ABSOLUTE)
        is_chosen = self._settings.focus is None and abi.Cid.FOCUS_AUTO in self._modes_before
        if is_chosen and self._focus is not None:
            self._warnings.append(
                "It focuses anew when the daemon starts, which changes its lens. "
                f"If its picture is sharp, set focus = {self._focus}."
            )
        self._stamper = KernelStamper(self._attached.kernel_driver, locking.exposure_ns(self._node))
        self._measure_brightness(locking.MEASURE_S)

    def _choose_lock(self) -> locking.LockedControls:
        """The values to hold. A camera that returns mid-shift gets the same, and so one picture."""
        try:
            lock = locking.LockedControls.model_validate_json(self._lock_file.read_bytes())
        except (OSError, ValidationError):
            lock = None
        if lock is None or lock.is_outdated:
            lock = locking.settle(
                self._node, self._settings, self._measure_brightness, earlier=lock
            )
            self._save_lock(lock)
        return lock

    def _save_lock(self, lock: locking.LockedControls) -> None:
        if not lock.in_the_dark:
            with suppress(OSError):
                self._lock_file.write_text(lock.model_dump_json())

    def _watch_light(self, captured: CapturedBuffer) -> list[Trouble]:
        light, lock = self._light, self._lock
        if lock.in_the_dark and (self._unpacker.brightness(captured.data) or 0) > locking.LIT:
            raise DeviceError(
                f"{self._label} has light now, so its controls are being locked anew."
            )
        if light is None or lock.in_the_dark or captured.host_ns < light.due_ns:
            return []
        light.look(captured.host_ns, self._unpacker.brightness(captured.data) or 0)
        if lock.is_outdated != bool(light.change):
            lock.is_outdated = bool(light.change)
            self._save_lock(lock)
        message = (
            f"Its picture is much {light.change} than when its exposure was locked. "
            "To lock it anew, end the shift, or unplug the camera and plug it in again."
        )
        return [Trouble(None, LIGHT_CHANGED, message)] if light.change else []

    def _negotiate(self) -> Unpacker:
        """Sets the format, size and rate. MJPEG comes first, as two raw streams can fill USB 2."""
        settings = self._settings
        views = len(settings.streams(self._name))
        size = (settings.width * views, settings.height)
        formats = [settings.format] if settings.format else list(abi.FOURCC)
        for name in formats:
            given = self._node.set_format(abi.FOURCC[name], *size)
            if (given.pixelformat, given.width, given.height) != (abi.FOURCC[name], *size):
                continue
            fps = self._node.set_fps(settings.fps)
            if fps is None:
                self._warnings.append(
                    "Its frame rate cannot be set. Set fps to that of its source."
                )
            if fps is None or abs(fps / settings.fps - 1) <= SAME_RATE_SHARE:
                return Unpacker(name, *size, row_bytes=given.bytesperline or 2 * given.width)
        modes = [
            Mode(mode.width // views, mode.height, mode.fps)
            for name in formats
            for mode in self._node.modes(abi.FOURCC[name])
        ]
        raise DeviceError(
            f"{self._label} has no {' or '.join(formats)} at {settings.width}x{settings.height} "
            f"and {settings.fps:g} fps. {self._slow_link()}{offered(modes)}"
        )

    def _slow_link(self) -> str:
        link = self._attached.usb
        if link is None or link.speed_mbps >= usb.USB3_MBPS:
            return ""
        return f"Its link runs at {link.speed_mbps:g} Mbit/s; a USB 3 camera offers more on USB 3. "

    def _capture(self, timeout_s: float) -> CapturedBuffer | None:
        began_s = time.monotonic()
        try:
            captured = self._node.capture(timeout_s)
        except OSError as error:
            raise self._explain(error) from error
        if self._watch.silent_after(time.monotonic() - began_s, timeout_s):
            what = "only damaged frames" if self._last_was_damaged else "no frames"
            raise DeviceError(f"{self._label} sends {what}. Check its cable. {BANDWIDTH_FIX}")
        return captured

    def _note_frame(self, captured: CapturedBuffer, readable: bool) -> bool:
        """Whether the frame is intact. Only such a frame shows that the camera works."""
        intact = readable and not captured.flags & abi.FLAG_ERROR
        self._last_was_damaged = not intact
        if intact:
            self._watch.heard(self._name)
        return intact

    def _measure_brightness(self, seconds: float) -> float:
        """Captures that many seconds' frames, in at most twice as long, and measures the last."""
        deadline_s = time.monotonic() + 2 * seconds
        wanted = seconds * self._settings.fps
        brightness = None
        while brightness is None or (wanted > 0 and time.monotonic() < deadline_s):
            if captured := self._capture(seconds):
                latest = self._unpacker.brightness(captured.data)
                if self._note_frame(captured, latest is not None):
                    brightness, wanted = latest, wanted - 1
        return brightness

    def _new_descriptions(self) -> list[CameraStream]:
        stamper, settings, camera = self._stamper, self._settings, self._attached.camera
        if self._described == (stamper.clock_source, stamper.seq_source):
            return []
        self._described = (stamper.clock_source, stamper.seq_source)
        hardware = Hardware(
            model=camera.model,
            serial=camera.serial,
            firmware=self._attached.usb.text("bcdDevice") if self._attached.usb else None,
            settings=settings.capture_settings()
            | {"format": self._unpacker.format, "hwtimestamps": stamper.hardware_stamps}
            | ({} if self._focus is None else {"focus": self._focus}),
        )
        return [
            CameraStream(
                name=stream,
                rate_hz=settings.fps,
                width=settings.width,
                height=settings.height,
                clock_source=stamper.clock_source,
                seq_source=stamper.seq_source,
                seq_wrap=abi.SEQUENCE_WRAP if stamper.seq_source == "driver" else None,
                hardware=hardware,
                warnings=(*self._warnings, *stamper.warnings),
            )
            for stream in settings.streams(self._name)
        ]

    def _explain(self, error: OSError) -> DeviceError:
        match error.errno:
            case errno.EBUSY:
                why = f"does not start. {usb.in_use(self._attached.path)}"
            case errno.ENOSPC:
                why = f"does not start: its USB bus has no bandwidth left. {BANDWIDTH_FIX}"
            case errno.EACCES | errno.EPERM:
                why = f"may not be opened by this user. {finding.PERMISSION_FIX}"
            case errno.ENODEV | errno.ENOENT | errno.ENXIO:
                why = "was unplugged. Check its cable."
            case _:
                why = f"failed: {error.strerror}. Check its cable, and plug it in again."
        return DeviceError(f"{self._label} {why}")
