"""A simulated leader and follower, read through their encoders."""

import numpy as np

from rigd_drivers.samples import Reading, Sample, Stamp
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.kinematics import GRIPPER_OPEN_M, JOINTS
from rigd_drivers.sim.settings import SimArm, serial_number
from rigd_drivers.sim.ticks import CLOCKING, TickSource
from rigd_drivers.sim.world import World
from rigd_drivers.streams import ROLES, Gripper, Hardware, JointStream
from rigd_drivers.units import RAD_PER_COUNT

ENCODER_STEPS = np.array([RAD_PER_COUNT] * len(JOINTS) + [GRIPPER_OPEN_M / 1024])


class ArmSource(TickSource):
    def __init__(self, name: str, settings: SimArm, seed: int) -> None:
        super().__init__(name, seed, settings.rate_hz, delay_ms=None, free_running=True)
        self._settings = settings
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
                hardware=Hardware(model="Simulated arm", serial=serial_number(name), firmware="1"),
                **CLOCKING,
            )
            for stream, role in zip(settings.streams(name), ROLES, strict=True)
        )

    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        world = World(self.seed, timeline)
        leader = world.leader(self._settings, shown_ns)
        truth = np.array([leader, leader, world.follower(self._settings, shown_ns)])
        rows = np.rint(truth / ENCODER_STEPS) * ENCODER_STEPS
        return [Reading(s.name, stamp, row) for s, row in zip(self.streams, rows, strict=True)]
