"""A third party's camera, arm and sensor. A table's `on_open`, `on_read` and so on break it."""

import os  # noqa: F401 For the tables' code.
import time

import numpy as np

import rigd


class Faults(rigd.DeviceSettings):
    on_open: str = "None"
    on_read: str = "items"
    on_close: str = "None"
    on_diagnose: str = "[rigd.Diagnosis('warning', f'{len(streams)} streams run hot.')]"


class Camera(Faults, rigd.CameraSettings):
    pass


class Arm(Faults, rigd.ArmSettings):
    pass


class Acme:
    def __init__(self, name, settings, site):
        eval(settings.on_open)
        self.settings, self.seq = settings, 0
        channels = {"names": ("a", "b"), "units": ("rad", "rad")}
        if isinstance(settings, Camera):
            self.stream = rigd.CameraStream(name=name, width=64, height=48, rate_hz=settings.fps)
            self.buffer = np.zeros((48, 64, 3), np.uint8)
        elif isinstance(settings, Arm):
            self.stream = rigd.JointStream(name=f"{name}_state", arm=name, role="state", **channels)
            self.buffer = np.zeros(2)
        else:
            self.stream, self.buffer = rigd.SignalStream(name=name, **channels), np.zeros(2)

    def read(self, timeout_s):
        time.sleep(1 / 30)
        self.seq += 1
        self.buffer[:] = self.seq % 256
        stream, stamp = self.stream, rigd.Stamp(time.monotonic_ns(), self.seq)
        if isinstance(stream, rigd.CameraStream):
            sample = rigd.Frame(stream.name, stamp, self.buffer, "rgb")
        else:
            sample = rigd.Reading(stream.name, stamp, self.buffer)
        items = [stream, sample] if self.seq == 1 else [sample]  # noqa: F841
        return eval(self.settings.on_read)

    def close(self):
        eval(self.settings.on_close)


DRIVER = rigd.Driver(
    "acme",
    Acme,
    camera=Camera,
    arm=Arm,
    signal=Faults,
    discover=lambda: [rigd.FoundDevice(kind, "Acme 1", {}) for kind in ("camera", "arm", "signal")],
    diagnose=lambda settings, streams: eval(settings.on_diagnose),
    packages=("pydantic",),
)
