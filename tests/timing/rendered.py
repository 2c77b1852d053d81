"""The simulated station's pictures and joints, in the shapes that the estimators take."""

from collections import defaultdict

import cv2
import numpy as np

from rigd.timing.arms.models import arm_models
from rigd.timing.arms.types import described_arms
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmView, CameraModel, Lens
from rigd.timing.tracking import Tracker, shrink
from rigd_calib.model import Joint, Kinematics, Reading
from rigd_drivers.sim import layout
from rigd_drivers.sim.kinematics import pose
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm


class Rendered:
    def __init__(self, devices, events=(), *, seed, seconds, start_s=0):
        """The seed sets both the rig and the motion, so another take has another `start_s`."""
        self._devices = devices
        self._station = OfflineStation(devices, events, seed)
        self._arms = [name for name, device in devices.items() if isinstance(device, SimArm)]
        self._span_s = (start_s, start_s + seconds)

    def joints(self):
        rows = defaultdict(list)
        for arm in self._arms:
            for time_ns, reading in self._station.samples(arm, *self._span_s):
                rows[reading.stream].append((time_ns, reading.values))
        return [
            (self._station.streams[name], *map(np.array, zip(*own, strict=True)))
            for name, own in rows.items()
        ]

    def pictures(self, camera):
        for time_ns, frame in self._station.samples(camera, *self._span_s):
            yield time_ns, cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)

    def tracked(self, camera):
        return tracked(self.pictures(camera))

    def footage(self, camera):
        return Footage(list(self.tracked(camera)), self.joints(), self.lens(camera).size)

    def arms(self):
        """The arms' models, as the rig's owner has them."""
        joints = self.joints()
        return arm_models(joints, described_arms(joints)).models

    def lens(self, camera):
        settings = self._devices[camera]
        size = shrink(np.zeros((settings.height, settings.width), np.uint8)).shape[::-1]
        focal_px = layout.camera_matrix(settings)[0, 0] * size[0] / settings.width
        return Lens(size=size, focal_px=focal_px, centre_px=(np.array(size) - 1) / 2)

    def camera(self, name, at_s=None):
        """The true model, by default at the take's start. Of the gears, it has only `play_deg`."""
        settings = self._devices[name]
        time_ns = round(1e9 * (self._span_s[0] if at_s is None else at_s))
        mounted = self._station.world.mount_from_camera(name, settings, time_ns)
        views = {
            arm: self._view(self._devices[arm], model, mounted, is_carried=arm == settings.arm)
            for arm, model in self.arms().items()
            if settings.arm in (None, arm)
        }
        return CameraModel(lens=self.lens(name), readout_ms=settings.readout_ms, arms=views)

    def _view(self, arm, model, mounted, *, is_carried):
        built = self._station.world.joints(arm) if model.kinematics else ()
        if built:
            joints = [
                Joint(name=j.name, parent_from_joint=pose(j.origin).tolist(), axis=j.axis)
                for j in built
            ]
            readings = tuple(Reading(channel=j.name, offset=j.zero) for j in built)
            kinematics = Kinematics(name="built", joints=joints)
            model = model.model_copy(update={"kinematics": kinematics, "readings": readings})
        if not is_carried:
            mounted = np.linalg.solve(layout.world_from_base(arm.side), mounted)
        return ArmView(
            model=model,
            carrier=max(len(built) - 1, 0) if is_carried else None,
            mount_from_camera=mounted.tolist(),
            play_rad=[np.radians(arm.play_deg) / 2] * len(built),
            flex_s2=[(2 * np.pi * (arm.flex_hz or np.inf)) ** -2] * len(built),
        )


def tracked(pictures):
    tracker = Tracker()
    return ((time_ns, tracker.track(shrink(luma))) for time_ns, luma in pictures)
