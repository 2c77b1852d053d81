"""A simulated leader and follower, read through their encoders."""

import math

import numpy as np

from rigd_drivers.samples import Reading, Sample, Stamp
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.kinematics import GRIPPER_OPEN_M, JOINTS, Array, link_poses
from rigd_drivers.sim.settings import SimArm, serial_number
from rigd_drivers.sim.ticks import CLOCKING, TickSource
from rigd_drivers.sim.world import World
from rigd_drivers.streams import ROLES, Gripper, Hardware, JointStream, SignalStream
from rigd_drivers.units import RAD_PER_COUNT

ENCODER_STEPS = np.array([RAD_PER_COUNT] * len(JOINTS) + [GRIPPER_OPEN_M / 1024])


class ArmSource(TickSource):
    def __init__(self, name: str, settings: SimArm, seed: int) -> None:
        super().__init__(name, seed, settings.rate_hz, delay_ms=None, free_running=True)
        self._settings = settings
        model = "Simulated arm without a URDF" if settings.flange_pose else "Simulated arm"
        hardware = Hardware(model=model, serial=serial_number(name), firmware="1")
        names = settings.streams(name)
        self.streams = tuple(
            JointStream(
                name=stream,
                role=role,
                arm=name,
                rate_hz=settings.rate_hz,
                names=(*(joint.name for joint in JOINTS), "gripper"),
                units=(*["rad"] * len(JOINTS), "m"),
                grippers={"gripper": Gripper(open=GRIPPER_OPEN_M, closed=0)},
                limits={joint.name: joint.limits for joint in JOINTS},
                hardware=hardware,
                **CLOCKING,
            )
            for stream, role in zip(names, ROLES, strict=False)
        )
        if settings.flange_pose:
            flange = SignalStream(
                name=names[-1],
                role="state",
                arm=name,
                rate_hz=settings.rate_hz,
                names=("x", "y", "z", "qx", "qy", "qz", "qw"),
                units=("m",) * 3 + ("",) * 4,
                frame="base",
                rotation="quat_xyzw",
                hardware=hardware,
                **CLOCKING,
            )
            self.streams += (flange,)

    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        world = World(self.seed, timeline)
        leader = world.leader(self._settings, shown_ns)
        truth = np.array([leader, leader, world.follower(self._settings, shown_ns)])
        rows = list(np.rint(truth / ENCODER_STEPS) * ENCODER_STEPS)
        if self._settings.flange_pose:
            rows.append(_flange_pose(rows[-1]))
        return [Reading(s.name, stamp, row) for s, row in zip(self.streams, rows, strict=True)]


def _flange_pose(angles: Array) -> Array:
    """What an arm works out from its encoders. It never turns its flange half way round."""
    flange = link_poses(np.eye(4), angles)[-1]
    w = math.sqrt(flange.trace()) / 2
    return np.array([*flange[:3, 3], *(flange - flange.T)[[2, 0, 1], [1, 2, 0]] / (4 * w), w])
