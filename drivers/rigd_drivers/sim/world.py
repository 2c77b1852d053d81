"""The true poses of the simulated arms, cameras and board, at any time."""

import bisect
import math
from collections.abc import Callable

import numpy as np

from rigd_drivers.sim import layout, operator
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.kinematics import FINGER_M, JOINTS, Array, direction, link_poses, pose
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
        self._timeline = timeline

    def leader(self, arm: SimArm, time_ns: int) -> Array:
        def motion(activity: str) -> operator.Motion:
            if arm.idle and activity in ("work", "wipe"):
                activity = "rest"
            return operator.arm_motion(activity.replace("wave", "work"), arm.side, self._seed)

        return self._activity_values(motion, time_ns)

    def follower(self, arm: SimArm, time_ns: int) -> Array:
        """The follower's joints at its motors, where the encoders are."""
        values = self.leader(arm, time_ns - round(arm.lag_ms * 1e6))
        return _obstructed(values) if arm.contact else values

    def links(self, arm: SimArm, time_ns: int) -> Array:
        """The follower's joints as cameras see them, which is after any backlash."""
        values = self.follower(arm, time_ns)
        if not arm.backlash_deg:
            return values
        travel = values - self.follower(arm, time_ns - BACKLASH_NS)
        play = math.radians(arm.backlash_deg) / 2 * np.tanh(travel / BACKLASH_TAKEN_UP_RAD)
        return np.append(values[:-1] - play[:-1], values[-1])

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
        mounted = layout.mount_from_camera(camera.mount) @ self._nudge(name, time_ns)
        if camera.arm is None:
            return mounted
        # A camera may open before its arm has described itself.
        arm = self._timeline.arms.get(camera.arm) or SimArm()
        return link_poses(layout.world_from_base(arm.side), self.links(arm, time_ns))[-1] @ mounted

    def _nudge(self, name: str, time_ns: int) -> Array:
        """The sum of a camera's nudges, each in a direction of its own."""
        total = np.eye(4)
        for count, nudge in enumerate(self._timeline.begun(name, "nudge", time_ns)):
            if self._timeline.lasts(nudge, time_ns):
                rng = seeded_random(self._seed, name, "nudge", count)
                shift, axis = (
                    direction(rng.uniform(0, math.tau), math.asin(rng.uniform(-1, 1)))
                    for _ in range(2)
                )
                total = total @ pose(shift * nudge.amount / 1e3, axis * math.radians(nudge.degrees))
        return total

    def _activity_values(self, motion: Callable[[str], operator.Motion], time_ns: int) -> Array:
        """The current activity's motion, eased in from those before it."""
        activities = self._timeline.activities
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
        return (time_ns - self._timeline.epoch_ns) / 1e9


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
