"""The true poses of the simulated arms, cameras and board, at any time."""

import bisect
import functools
import math
import random
from collections.abc import Callable

import numpy as np

from rigd_drivers.sim import layout, operator
from rigd_drivers.sim.drivetrain import Drivetrain
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.kinematics import FINGER_M, JOINTS, Array, Joint, direction, link_poses, pose
from rigd_drivers.sim.moves import ease
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.sim.ticks import seeded_random

CHANGE_OVER_NS = 1_200_000_000  # From one activity to the next.
BACKLASH_NS = 10_000_000
BACKLASH_TAKEN_UP_RAD = 0.001  # Of travel in that time.
OBJECT_M = 0.035  # The width of what an arm with `contact` grips,
SURFACE_M = 0.1  # and the height of what it presses on.
NEWTON_STEPS = 3


class World:
    def __init__(self, seed: int, timeline: Timeline) -> None:
        self._seed = seed
        self.timeline = timeline
        self._drivetrain = functools.cache(self._new_drivetrain)

    def leader(self, arm: SimArm, time_ns: int) -> Array:
        def motion(activity: str) -> operator.Motion:
            if arm.idle and activity in ("work", "wipe"):
                activity = "rest"
            return operator.arm_motion(activity, arm.side, self._seed)

        return self._activity_values(motion, time_ns)

    def follower(self, arm: SimArm, time_ns: int) -> Array:
        """The follower's joints at its motors, where the encoders are."""
        values = self.leader(arm, time_ns - round(arm.lag_ms * 1e6))
        return _obstructed(values) if arm.contact else values

    def links(self, arm: SimArm, time_ns: int, *, of_cable: bool = False) -> Array:
        """The follower's joints as cameras see them, or as the cable on it has swung."""
        values = self.follower(arm, time_ns)
        angles = values[:-1]
        if arm.backlash_deg:
            travel = angles - self.follower(arm, time_ns - BACKLASH_NS)[:-1]
            trail = math.radians(arm.backlash_deg) / 2 * np.tanh(travel / BACKLASH_TAKEN_UP_RAD)
            angles = angles - trail
        if arm.play_deg or arm.stick_deg or arm.hang_deg or arm.flex_hz or of_cable:
            angles = angles + self._drivetrain(arm).offsets(self._seconds(time_ns))[int(of_cable)]
        return np.append(angles, values[-1])

    def joints(self, arm: SimArm) -> tuple[Joint, ...]:
        """The arm's joints as they were built, which its URDF may have wrong."""
        return _as_built(self._seed, arm)

    def link_poses(self, arm: SimArm, values: Array) -> list[Array]:
        return link_poses(layout.world_from_base(arm.side), values, self.joints(arm))

    def world_from_board(self, time_ns: int) -> Array | None:
        """The pose of the board's centre, with z out of its face. None while it is put away."""
        values = self._activity_values(
            lambda activity: operator.board_motion(activity, self._seed), time_ns
        )
        return None if values is operator.BOARD_STOWED else pose(values[:3], values[3:])

    def world_from_person(self, time_ns: int) -> Array:
        values = operator.person_motion(self._seed)(self._seconds(time_ns))
        return pose(values[:3], values[3:])

    def world_from_camera(self, name: str, camera: SimCamera, time_ns: int) -> Array:
        mounted = self.mount_from_camera(name, camera, time_ns)
        if camera.arm is None:
            return mounted
        # A camera may open before its arm has described itself.
        arm = self.timeline.arms.get(camera.arm) or SimArm()
        return self.link_poses(arm, self.links(arm, time_ns))[-1] @ mounted

    def mount_from_camera(self, name: str, camera: SimCamera, time_ns: int) -> Array:
        """A camera on its flange or in the world, after its nudges. Each has its own direction."""
        total = layout.mount_from_camera(camera.mount)
        for count, nudge in enumerate(self.timeline.begun(name, "nudge", time_ns)):
            if self.timeline.lasts(nudge, time_ns):
                rng = seeded_random(self._seed, name, "nudge", count)
                shift, axis = _any_direction(rng), _any_direction(rng)
                total = total @ pose(shift * nudge.amount / 1e3, axis * math.radians(nudge.degrees))
        return total

    def _new_drivetrain(self, arm: SimArm) -> Drivetrain:
        def motors(time_s: float) -> Array:
            return self.follower(arm, self.timeline.epoch_ns + round(time_s * 1e9))[:-1]

        return Drivetrain(arm, motors, [self._seconds(e.time_ns) for e in self.timeline.activities])

    def _activity_values(self, motion: Callable[[str], operator.Motion], time_ns: int) -> Array:
        """The current activity's motion, eased in from those before it."""
        activities = self.timeline.activities
        begun = bisect.bisect_right(activities, time_ns, key=lambda event: event.time_ns)
        settled = bisect.bisect_right(
            activities, time_ns - CHANGE_OVER_NS, key=lambda event: event.time_ns
        )
        time_s = self._seconds(time_ns)
        values = motion(activities[settled - 1].kind if settled else "work")(time_s)
        for activity in activities[settled:begun]:
            wanted = motion(activity.kind)(time_s)
            if wanted is not values:
                share = ease(np.array((time_ns - activity.time_ns) / CHANGE_OVER_NS))
                values = values + share * (wanted - values)
        return values

    def _seconds(self, time_ns: int) -> float:
        return (time_ns - self.timeline.epoch_ns) / 1e9


def _any_direction(rng: random.Random) -> Array:
    return direction(rng.uniform(0, math.tau), math.asin(rng.uniform(-1, 1)))


@functools.cache
def _as_built(seed: int, arm: SimArm) -> tuple[Joint, ...]:
    rng = seeded_random(seed, arm.side, "built")
    return tuple(
        joint._replace(
            origin=tuple((joint.origin + arm.urdf_error_mm / 1e3 * _any_direction(rng)).tolist()),
            zero=math.radians(arm.zero_error_deg) * rng.uniform(-1, 1),
        )
        for joint in JOINTS
    )


def _obstructed(values: Array) -> Array:
    """The nearest angles that keep the fingertips on the surface, as equally stiff joints give."""
    angles = values[:-1].copy()
    for _ in range(NEWTON_STEPS):
        links = link_poses(np.eye(4), angles)
        tip = links[-1][:3] @ (FINGER_M, 0, 0, 1)
        if tip[2] >= SURFACE_M:
            break
        axes = [link[:3, :3] @ joint.axis for link, joint in zip(links, JOINTS, strict=True)]
        rises = np.cross(axes, [tip - link[:3, 3] for link in links])[:, 2]
        angles += rises * (SURFACE_M - tip[2]) / (rises @ rises)
    return np.append(angles, max(values[-1], OBJECT_M))
