"""An OAK whose frames, controls, queues and pipeline are depthai's own.

The SDK cannot create a device or its nodes without hardware, so those are stand-ins here, and
mypy checks the driver's calls on them against the SDK's type stubs.
"""

import os
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from types import SimpleNamespace
from unittest import mock

import numpy as np

from tests.cameras.offline import require_offline

require_offline()
import rigd_drivers.cameras.oak.device  # noqa: E402, F401 It makes the SDK safe to import.

assert os.environ["DEPTHAI_TELEMETRY"] == "0"
import depthai as dai  # noqa: E402

WIDTH, HEIGHT = 96, 60
EXPOSURE_US = 8000
MATRIX = [[80.0, 0, 48], [0, 81, 30], [0, 0, 1]]
DISTORTION = [0.25, -0.125, *[0.0] * 12]
COLOUR, LEFT, RIGHT = (getattr(dai.CameraBoardSocket, f"CAM_{letter}") for letter in "ABC")
RealPipeline = dai.Pipeline


@cache
def exposed_frame():
    """Noise, in rows and planes padded as the camera pads them."""
    stride, plane_rows = 128, 64
    frame = dai.ImgFrame()
    frame.setType(dai.ImgFrame.Type.NV12).setSize(WIDTH, HEIGHT).setStride(stride)
    frame.fb.p1Offset = 0
    frame.fb.p2Offset = frame.fb.p3Offset = stride * plane_rows
    frame.setData(np.random.default_rng(0).integers(0, 256, stride * plane_rows * 3 // 2, np.uint8))
    frame.cam.exposureTimeUs = EXPOSURE_US
    return frame


class SensorStream(dai.node.ThreadedHostNode):
    def __init__(self):
        super().__init__()
        self.out = self.createOutput()

    def run(self):
        while self.isRunning():
            time.sleep(0.02)


class Output:
    """A device node's output, which a host node feeds."""

    def __init__(self, pipeline, oak, kind):
        self.pipeline, self.oak, self.kind = pipeline, oak, kind

    def link(self, target):
        self.oak.links.append((self.kind, target))

    def createOutputQueue(self, **options):
        self.oak.sources[self.kind] = source = self.pipeline.create(SensorStream)
        return source.out.createOutputQueue(**options)


class Camera:
    def __init__(self, pipeline, oak):
        self.pipeline, self.oak, self.initialControl = pipeline, oak, dai.CameraControl()

    def build(self, socket):
        self.socket = socket
        self.oak.controls[socket] = self.initialControl
        return self

    def requestOutput(self, size, **options):
        return Output(self.pipeline, self.oak, self.socket.name)


class Pipeline:
    def __init__(self, oak):
        self.real, self.oak = RealPipeline(False), oak
        self.start = self.real.start
        oak.pipeline, oak.sources, oak.links, oak.controls = self.real, {}, [], {}

    def stop(self):
        self.real.stop()
        self.real.wait()  # Its destructor would wait for our nodes while holding the GIL.

    def create(self, kind):
        if kind is dai.node.Camera:
            return Camera(self.real, self.oak)
        output = Output(self.real, self.oak, kind.__name__)
        inputs = ("left", "right", "input", "inputAlignTo")
        return SimpleNamespace(
            depth=output,
            outputAligned=output,
            setDefaultProfilePreset=lambda preset: None,
            **{name: f"{kind.__name__}.{name}" for name in inputs},
        )


@dataclass
class HostOak:
    serial: str = "14442C10"
    speed: object = dai.UsbSpeed.SUPER
    platform: object = dai.Platform.RVC2
    state: object = dai.XLinkDeviceState.X_LINK_UNBOOTED
    lens_position: int = 135
    plugged: bool = True
    hung: bool = False
    count: int = 0
    sources: dict = field(default_factory=dict)
    sensors: dict = field(
        default_factory=lambda: {COLOUR: "IMX378", LEFT: "OV9282", RIGHT: "OV9282"}
    )

    def send(self, end_ns, device_ns, edit=lambda frame: None):
        self.count += 1
        for kind, source in [] if self.hung else list(self.sources.items()):
            frame = exposed_frame().clone()
            if not kind.startswith("CAM"):
                frame.setCvFrame(np.full((HEIGHT, WIDTH), 1500, np.uint16), dai.ImgFrame.Type.RAW16)
            lens = (MATRIX, dai.CameraModel.Perspective, DISTORTION)
            frame.setTransformation(dai.ImgTransformation(WIDTH, HEIGHT, *lens))
            frame.setSequenceNum(self.count)
            frame.setTimestamp(timedelta(microseconds=end_ns // 1000))
            frame.setTimestampDevice(timedelta(microseconds=device_ns // 1000))
            edit(frame)
            self.last_frame = frame
            with suppress(dai.MessageQueue.QueueException, RuntimeError):
                source.out.send(frame)

    def unplug(self):
        """The SDK stops the pipeline when it loses the link."""
        self.plugged = False
        self.pipeline.stop()

    def info(self):
        info = dai.DeviceInfo()
        info.deviceId, info.state = self.serial, self.state
        return info

    def getConnectedCameraFeatures(self):
        features = [dai.CameraFeatures() for _ in self.sensors]
        for each, socket in zip(features, self.sensors, strict=True):
            each.socket, each.hasAutofocus = socket, socket == COLOUR
        return features

    def getAvailableStereoPairs(self):
        return [SimpleNamespace(left=LEFT, right=RIGHT)] if LEFT in self.sensors else []

    def readCalibration(self):
        calibration = dai.CalibrationHandler()
        calibration.setLensPosition(COLOUR, self.lens_position)
        return calibration

    def setMaxReconnectionAttempts(self, attempts):
        self.reconnections = attempts

    def setExternalFrameSyncRole(self, role):
        self.role = role
        return True, ""

    def getDeviceId(self):
        return self.serial

    def getDeviceName(self):
        return "OAK-D-S2"

    def getCameraSensorNames(self):
        return self.sensors

    def getUsbSpeed(self):
        return self.speed

    def getPlatform(self):
        return self.platform

    def close(self):
        self.sources = {}


@contextmanager
def plugged_in(oak):
    device = mock.Mock(return_value=oak)
    device.getAllConnectedDevices = lambda: [oak.info()] if oak.plugged else []
    with mock.patch.multiple(dai, Device=device, Pipeline=Pipeline):
        yield oak
