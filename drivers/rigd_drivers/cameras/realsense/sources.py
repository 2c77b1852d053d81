"""Chooses a RealSense's profiles, sets its options and describes its streams."""

from dataclasses import dataclass

import numpy as np
import pyrealsense2 as rs

from rigd_drivers.cameras.found import Mode, offered
from rigd_drivers.cameras.realsense.finding import info, mode_of, video_profiles
from rigd_drivers.cameras.realsense.settings import RealSenseSettings
from rigd_drivers.cameras.usb import USB2_WARNING
from rigd_drivers.device import DeviceError, depth_stream
from rigd_drivers.samples import PixelFormat
from rigd_drivers.streams import CameraStream, DepthStream, Hardware, Intrinsics, Matrix

# In order of preference. YUYV is what the camera sends, so the SDK converts nothing.
PIXEL_FORMATS: dict[rs.format, PixelFormat] = {
    rs.format.yuyv: "yuyv",
    rs.format.rgb8: "rgb",
    rs.format.bgr8: "bgr",
    rs.format.z16: "z16",
}
SYNC_MODES = {None: 0, "master": 1, "slave": 2}
COLOUR_EXPOSURE_STEP_NS = 100_000
DEPTH_EXPOSURE_STEP_NS = 1_000
AUTO_EXPOSURE_WARNING = (
    "Its colour exposure is automatic and not reported, so its latency moves with the light. "
    "Set exposure_ms."
)


@dataclass(frozen=True)
class SensorStream:
    """One stream, with the sensor and the profile that it comes from."""

    sensor: rs.sensor
    profile: rs.video_stream_profile
    stream: CameraStream | DepthStream
    on_depth_sensor: bool
    fixed_exposure_ns: int | None


def configure(device: rs.device, name: str, settings: RealSenseSettings) -> list[SensorStream]:
    sensor, profile = _colour_profile(device, settings)
    shared = any(p.stream_type() == rs.stream.depth for p in sensor.get_stream_profiles())
    warnings = [USB2_WARNING] if _on_usb2(device) else []
    exposure_ns = _set_exposure(sensor, settings, shared, warnings)
    _set_sync(device, settings)
    hardware = Hardware(
        model=info(device, rs.camera_info.name),
        serial=settings.serial,
        firmware=info(device, rs.camera_info.firmware_version) or None,
        settings=settings.capture_settings(),
    )
    colour = CameraStream(
        name=name,
        rate_hz=settings.fps,
        width=settings.width,
        height=settings.height,
        intrinsics=_intrinsics(profile),
        sync=settings.sync if "D415" in hardware.model else None,  # Others sync only their depth.
        hardware=hardware,
        warnings=tuple(warnings),
    )
    source = SensorStream(sensor, profile, colour, shared, exposure_ns)
    return [source, _depth_source(device, source, settings)] if settings.depth else [source]


def _on_usb2(device: rs.device) -> bool:
    return info(device, rs.camera_info.usb_type_descriptor).startswith("2")


def _no_such_mode(device: rs.device, what: str, modes: list[Mode]) -> DeviceError:
    link = f"{USB2_WARNING} " if _on_usb2(device) else ""
    return DeviceError(f"{info(device, rs.camera_info.name)} has no {what}. {link}{offered(modes)}")


def _colour_profile(
    device: rs.device, settings: RealSenseSettings
) -> tuple[rs.sensor, rs.video_stream_profile]:
    wanted = Mode(settings.width, settings.height, settings.fps)
    usable = [
        (sensor, profile)
        for pixel_format in PIXEL_FORMATS
        for sensor, profile in video_profiles(device, rs.stream.color)
        if profile.format() == pixel_format
    ]
    for sensor, profile in usable:
        if mode_of(profile) == wanted:
            return sensor, profile
    what = f"colour at {wanted.width}x{wanted.height} and {wanted.fps:g} fps"
    raise _no_such_mode(device, what, [mode_of(profile) for _, profile in usable])


def _depth_source(
    device: rs.device, colour: SensorStream, settings: RealSenseSettings
) -> SensorStream:
    """The depth stream nearest in size. It is not aligned to colour, so it need not match."""
    usable = [
        (s, p) for s, p in video_profiles(device, rs.stream.depth) if p.format() == rs.format.z16
    ]
    at_rate = [(s, p) for s, p in usable if p.fps() == settings.fps]
    if not at_rate:
        modes = [mode_of(profile) for _, profile in usable]
        raise _no_such_mode(device, f"depth at {settings.fps:g} fps", modes)
    sensor, profile = min(
        at_rate,
        key=lambda pair: (
            abs(pair[1].width() - settings.width) + abs(pair[1].height() - settings.height)
        ),
    )
    if colour.on_depth_sensor:
        sensor = colour.sensor
    stream = DepthStream(
        name=depth_stream(colour.stream.name),
        camera=colour.stream.name,
        rate_hz=settings.fps,
        width=profile.width(),
        height=profile.height(),
        scale_m=float(f"{sensor.get_option(rs.option.depth_units):.6g}"),  # It is a float32.
        intrinsics=_intrinsics(profile),
        camera_from_depth=_extrinsics(profile, colour.profile),
        hardware=colour.stream.hardware,
    )
    exposure_ns = colour.fixed_exposure_ns if colour.on_depth_sensor else None
    return SensorStream(sensor, profile, stream, True, exposure_ns)


def _set_exposure(
    sensor: rs.sensor, settings: RealSenseSettings, shared: bool, warnings: list[str]
) -> int | None:
    """Sets the exposure, and returns it in nanoseconds if it is fixed.

    Options outlive the program that set them, so the automatic ones are set too.
    """
    if sensor.supports(rs.option.auto_exposure_priority):
        try:
            _set(sensor, rs.option.auto_exposure_priority, 0, "a constant frame rate")
        except DeviceError as error:
            warnings.append(f"{error} Keep the scene bright.")
    if settings.exposure_ms is None:
        _set(sensor, rs.option.enable_auto_exposure, 1, "automatic exposure")
        if not shared:
            warnings.append(AUTO_EXPOSURE_WARNING)
        return None
    step_ns = DEPTH_EXPOSURE_STEP_NS if shared else COLOUR_EXPOSURE_STEP_NS
    steps = max(1, round(settings.exposure_ms * 1e6 / step_ns))
    _set(sensor, rs.option.enable_auto_exposure, 0, "a fixed exposure")
    _set(sensor, rs.option.exposure, steps, f"exposure_ms = {settings.exposure_ms:g}")
    if settings.gain is not None:
        _set(sensor, rs.option.gain, settings.gain, f"gain = {settings.gain}")
    return steps * step_ns


def _set_sync(device: rs.device, settings: RealSenseSettings) -> None:
    option = rs.option.inter_cam_sync_mode
    sensors = [sensor for sensor in device.query_sensors() if sensor.supports(option)]
    if settings.sync and not sensors:
        model = info(device, rs.camera_info.name)
        raise DeviceError(f"{model} has no sync connector. Remove sync from its table.")
    for sensor in sensors:
        _set(sensor, option, SYNC_MODES[settings.sync], f"sync = {settings.sync or 'off'}")


def _set(sensor: rs.sensor, option: rs.option, value: float, what: str) -> None:
    try:
        if sensor.get_option(option) != value:
            sensor.set_option(option, value)
    except RuntimeError as error:
        raise DeviceError(f"The camera refuses {what}: {str(error).rstrip('.!')}.") from error


def _intrinsics(profile: rs.video_stream_profile) -> Intrinsics | None:
    """A profile's lens. Whatever their names, the SDK's Brown-Conrady models are OpenCV's."""
    try:
        lens = profile.get_intrinsics()
    except RuntimeError:
        return None
    if lens.model == rs.distortion.ftheta:
        return None
    fisheye = lens.model == rs.distortion.kannala_brandt4
    return Intrinsics(
        model="fisheye" if fisheye else "pinhole",
        matrix=((lens.fx, 0, lens.ppx), (0, lens.fy, lens.ppy), (0, 0, 1)),
        distortion=tuple(lens.coeffs[:4] if fisheye else lens.coeffs),
    )


def _extrinsics(source: rs.stream_profile, target: rs.stream_profile) -> Matrix | None:
    try:
        extrinsics = source.get_extrinsics_to(target)
    except RuntimeError:
        return None
    target_from_source = np.eye(4)
    target_from_source[:3, :3] = np.reshape(extrinsics.rotation, (3, 3), order="F")
    target_from_source[:3, 3] = extrinsics.translation
    return tuple(map(tuple, target_from_source.tolist()))
