"""Another recorder's takes in memory, and what the audit says of them with other pictures."""

from dataclasses import dataclass

import cv2
import numpy as np

from rigd.audit.inputs import read_foreign
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.pictures import analyse_pictures, with_analyses
from rigd.gates.judge import judge
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.tracking import shrink
from rigd_drivers.datasets.lerobot import LEROBOT
from rigd_drivers.series import Series
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.streams import CameraStream
from tests.audit.spoils import through_codec

PICTURE_GATES = {
    *("torn_frames", "frame_order", "repeated_frames", "frozen_picture", "stray_frames"),
    *("swapped_cameras", "video_offset", "foreign_video", "gate_error"),
}


@dataclass(frozen=True)
class Decoded:
    """A `FrameSource` of grey pictures that came out of an inter-frame codec."""

    pictures: np.ndarray

    def frames(self, form):
        return iter(self.pictures)

    def is_inter_coded(self):
        return True


@dataclass(frozen=True)
class Clip:
    joints: dict[str, Series]
    time_ns: np.ndarray
    pictures: dict[str, np.ndarray]  # By camera, as [row, y, x].

    def verdict(self, first=0, **pictures):
        """With these cameras, whose pictures are encoded and given to the rows from `first`."""
        rows = min(len(self.time_ns) - first, *map(len, pictures.values()))
        time_ns = self.time_ns[first : first + rows]
        period_ns, streams = int(time_ns[1] - time_ns[0]), dict(self.joints)
        for name, frames in pictures.items():
            height, width = frames[0].shape
            stream = CameraStream(name=name, width=width, height=height, rate_hz=1e9 / period_ns)
            streams[name] = Series(stream, {"time_ns": time_ns}, measured_time=False)
        unseen = Recording(int(time_ns[0]), int(time_ns[-1]) + period_ns, streams, {}, {})
        analyses = {
            name: analyse_pictures(unseen, name, Decoded(through_codec(frames[:rows])))
            for name, frames in pictures.items()
        }
        return judge(with_analyses(unseen, analyses), Rules())


def objections(verdict):
    """Those of the gates on pictures, gravest first."""
    return [each for each in verdict.gates if each.name in PICTURE_GATES and each.effect != "none"]


def simulated(seed, seconds, cameras=None, arms=None, events=()):
    cameras = cameras or {"top": {}, "wrist": {"arm": "arm"}}
    devices = {name: SimCamera(width=320, height=240, **keys) for name, keys in cameras.items()}
    arms = {name: SimArm(**keys) for name, keys in (arms or {"arm": {}}).items()}
    station = OfflineStation(devices | arms, events, seed)
    pictures, shown_ns = {}, {}
    for name in cameras:
        shown_ns[name], frames = zip(*station.samples(name, 2, 2 + seconds), strict=True)
        pictures[name] = np.array([cv2.cvtColor(f.pixels, cv2.COLOR_RGB2GRAY) for f in frames])
    joints = {}
    for arm in arms:
        name, readings = f"{arm}_state", station.samples(arm, 2, 2 + seconds)
        own = ((time_ns, each.values) for time_ns, each in readings if each.stream == name)
        time_ns, position = map(np.array, zip(*own, strict=True))
        joints[name] = Series(station.streams[name], {"time_ns": time_ns, "position": position})
    return Clip(joints, np.array(next(iter(shown_ns.values()))), pictures)


def recorded(dataset, episode, camera):
    (job,) = find_jobs(dataset, AuditOptions(), str(episode))
    opened = read_foreign(LEROBOT, job.source, job.options)
    streams = opened.recording.streams
    joints = {name: each for name, each in streams.items() if each.stream.kind == "joints"}
    pictures = np.array([shrink(frame) for frame in opened.frames[camera].frames("grey")])
    return Clip(joints, streams[camera].columns["time_ns"], {camera: pictures})
