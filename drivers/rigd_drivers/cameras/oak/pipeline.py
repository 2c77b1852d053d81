"""Builds the pipeline that runs on an OAK."""

from contextlib import suppress

import depthai as dai

from rigd_drivers.cameras.oak.settings import OakSettings
from rigd_drivers.device import DeviceError

STEREO_SIZE = (640, 400)  # Every stereo sensor that Luxonis fits can give it.
FSYNC_DRIVERS = ("OV9282", "OV9782")


def build(
    pipeline: dai.Pipeline, device: dai.Device, settings: OakSettings
) -> list[dai.Node.Output]:
    """Adds the nodes, and returns the colour output, and then depth if it is wanted."""
    sensors = {features.socket.name: features for features in device.getConnectedCameraFeatures()}
    if settings.socket not in sensors:
        raise DeviceError(
            f"It has no sensor on {settings.socket}. Set socket to one of: {', '.join(sensors)}."
        )
    sensor = sensors[settings.socket]
    camera = pipeline.create(dai.node.Camera).build(sensor.socket)
    if settings.exposure_ms is not None:
        camera.initialControl.setManualExposure(round(settings.exposure_ms * 1000), settings.iso)
    if sensor.hasAutofocus or settings.focus is not None:
        _fix_focus(camera, device, sensor.socket, settings.focus)
    colour = camera.requestOutput(
        (settings.width, settings.height),
        type=dai.ImgFrame.Type.NV12,
        resizeMode=dai.ImgResizeMode.CROP,
        fps=settings.fps,
        enableUndistortion=False,
    )
    cameras = {sensor.socket: camera}
    outputs = [colour]
    if settings.depth:
        outputs.append(_depth(pipeline, device, cameras, colour, settings.fps))
    _set_sync(device, cameras, settings)
    return outputs


def _fix_focus(
    camera: dai.node.Camera, device: dai.Device, socket: dai.CameraBoardSocket, focus: int | None
) -> None:
    """Holds the lens still, since the intrinsics are true only where it was calibrated."""
    if focus is None:
        with suppress(RuntimeError):
            focus = device.readCalibration().getLensPosition(socket) or None
    if focus is None:
        raise DeviceError("It stores no calibrated lens position. Set focus, from 0 to 255.")
    camera.initialControl.setManualFocus(focus)


def _depth(
    pipeline: dai.Pipeline,
    device: dai.Device,
    cameras: dict[dai.CameraBoardSocket, dai.node.Camera],
    colour: dai.Node.Output,
    fps: float,
) -> dai.Node.Output:
    """Depth in millimetres, aligned to the colour camera. Adds the stereo pair to `cameras`."""
    pairs = device.getAvailableStereoPairs()
    if not pairs:
        raise DeviceError("It has no calibrated stereo pair. Remove depth from its table.")
    stereo = pipeline.create(dai.node.StereoDepth)
    stereo.setDefaultProfilePreset(dai.node.StereoDepth.PresetMode.ROBOTICS)
    for socket, side in ((pairs[0].left, stereo.left), (pairs[0].right, stereo.right)):
        if socket not in cameras:
            cameras[socket] = pipeline.create(dai.node.Camera).build(socket)
        cameras[socket].requestOutput(STEREO_SIZE, fps=fps).link(side)
    if device.getPlatform() != dai.Platform.RVC4:
        colour.link(stereo.inputAlignTo)
        return stereo.depth
    align = pipeline.create(dai.node.ImageAlign)
    stereo.depth.link(align.input)
    colour.link(align.inputAlignTo)
    return align.outputAligned


def _set_sync(
    device: dai.Device, cameras: dict[dai.CameraBoardSocket, dai.node.Camera], settings: OakSettings
) -> None:
    if settings.sync is None:
        return
    if settings.sync == "trigger":
        for camera in cameras.values():
            camera.initialControl.setExternalTrigger(numFramesBurst=1, numFramesDiscard=0)
    elif device.getPlatform() == dai.Platform.RVC4:
        role = dai.ExternalFrameSyncRole.__members__[settings.sync.upper()]
        accepted, why = device.setExternalFrameSyncRole(role)
        if not accepted:
            raise DeviceError(f"It refuses its sync role: {why}. Check the sync wire.")
    else:
        driver = _fsync_driver(device, list(cameras)) if settings.sync == "master" else None
        modes = dai.CameraControl.FrameSyncMode
        for socket, camera in cameras.items():
            camera.initialControl.setFrameSyncMode(
                modes.OUTPUT if socket == driver else modes.INPUT
            )


def _fsync_driver(
    device: dai.Device, sockets: list[dai.CameraBoardSocket]
) -> dai.CameraBoardSocket:
    names = device.getCameraSensorNames()
    for socket in sockets:
        if names.get(socket) in FSYNC_DRIVERS:
            return socket
    raise DeviceError(
        f"Only an {' or '.join(FSYNC_DRIVERS)} can drive a sync wire, and none is in use. "
        "Set depth = true to use the stereo pair's, or make another camera the master."
    )
