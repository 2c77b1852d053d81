"""A D400 built from the real SDK's software device."""

from contextlib import contextmanager, suppress
from itertools import count
from unittest import mock

import numpy as np

from tests.cameras.offline import require_offline

require_offline()
import pyrealsense2 as rs  # noqa: E402

WIDTH, HEIGHT = 64, 48
WRAP = 2**32
DEPTH_EXPOSURE_US = 6000
META = rs.frame_metadata_value
OPTION = rs.option
UIDS = count(100)


def lens(model, coefficients):
    intrinsics = rs.intrinsics()
    intrinsics.width, intrinsics.height = WIDTH, HEIGHT
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = 61, 62, 31.5, 24.5
    intrinsics.model, intrinsics.coeffs = model, coefficients
    return intrinsics


def add_stream(sensor, kind, pixel_format, intrinsics):
    stream = rs.video_stream()
    stream.type, stream.fmt, stream.uid, stream.index = kind, pixel_format, next(UIDS), 0
    stream.width, stream.height, stream.fps, stream.bpp = WIDTH, HEIGHT, 30, 2
    stream.intrinsics = intrinsics
    return sensor.add_video_stream(stream).as_video_stream_profile()


def add_options(sensor, options):
    for option, (high, default) in options.items():
        limits = rs.option_range()
        limits.min, limits.max, limits.step, limits.default = 0, high, 1, default
        sensor.add_option(option, limits, True)


class SoftwareCamera:
    def __init__(self, context, serial="123", model="D435", usb="3.2", metadata="full"):
        self.metadata, self.hung, self.counter = metadata, False, 0
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.name, f"Intel RealSense {model}")
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.device.register_info(rs.camera_info.firmware_version, "5.16.0.1")
        self.device.register_info(rs.camera_info.usb_type_descriptor, usb)
        self.depth = self.colour = self.device.add_sensor("Stereo Module")
        exposure = {OPTION.enable_auto_exposure: (1, 1), OPTION.gain: (128, 64)}
        add_options(self.depth, exposure | {OPTION.exposure: (165000, 8500)})
        self.depth.add_read_only_option(OPTION.depth_units, 1e-4 if model == "D405" else 1e-3)
        if model != "D405":
            self.colour = self.device.add_sensor("RGB Camera")
            add_options(self.depth, {OPTION.inter_cam_sync_mode: (260, 1)})
            add_options(self.colour, exposure | {OPTION.exposure: (10000, 156)})
            add_options(self.colour, {OPTION.auto_exposure_priority: (1, 1)})
        self.lens = lens(rs.distortion.inverse_brown_conrady, [-0.05, 0.06, 0.001, -0.001, -0.02])
        self.colour_profile = add_stream(self.colour, rs.stream.color, rs.format.yuyv, self.lens)
        flat = lens(rs.distortion.brown_conrady, [0] * 5)
        self.depth_profile = add_stream(self.depth, rs.stream.depth, rs.format.z16, flat)
        self.extrinsics = rs.extrinsics()
        self.extrinsics.rotation = [0.8, 0.6, 0, -0.6, 0.8, 0, 0, 0, 1]
        self.extrinsics.translation = [0.015, 0, 0.001]
        self.depth_profile.register_extrinsics_to(self.colour_profile, self.extrinsics)
        # The context lists the device only while the list of new devices is kept.
        context.set_devices_changed_callback(self._keep)
        self.device.add_to(context)
        context.set_devices_changed_callback(lambda event: None)

    def _keep(self, event):
        self.listed = event.get_new_devices()

    def unplug(self):
        self.hung, self.listed = True, None

    def send(self, readout_us, streams=("colour", "depth")):
        self.counter += 1
        for name in () if self.hung else streams:
            sensor = getattr(self, name)
            with suppress(RuntimeError):  # The sensor is not streaming.
                self._set_metadata(sensor, readout_us)
                frame = rs.software_video_frame()
                frame.pixels = np.full((HEIGHT, WIDTH), 0x8000 + self.counter % 256, np.uint16)
                frame.bpp, frame.stride = 2, 2 * WIDTH
                frame.frame_number, frame.timestamp = self.counter, readout_us % WRAP / 1000
                domains = rs.timestamp_domain
                frame.domain = domains.hardware_clock if self.metadata else domains.system_time
                frame.profile = getattr(self, f"{name}_profile")
                sensor.on_video_frame(frame)

    def _set_metadata(self, sensor, readout_us):
        """A real colour sensor reports neither a true middle nor a true exposure."""
        before_us, exposure = (
            (DEPTH_EXPOSURE_US // 2, DEPTH_EXPOSURE_US) if sensor is self.depth else (32, 166)
        )
        if self.metadata:
            sensor.set_metadata(META.frame_timestamp, readout_us % WRAP)
        if self.metadata == "full":
            sensor.set_metadata(META.sensor_timestamp, (readout_us - before_us) % WRAP)
            sensor.set_metadata(META.actual_exposure, exposure)
            sensor.set_metadata(META.frame_counter, 1000 + self.counter)


@contextmanager
def shared_context():
    """A software device exists in one context only, so the driver is handed that one."""
    context = rs.context({"dds": {"enabled": False}})

    def make_context(settings):
        assert settings == {"dds": {"enabled": False}}
        return context

    import rigd_drivers.cameras.realsense.device  # Its annotations need the real class.

    rigd_drivers.cameras.realsense.finding.local_context.cache_clear()
    with mock.patch.object(rs, "context", make_context):
        yield context
