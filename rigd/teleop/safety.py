"""Decides what the follower may be sent. It does no I/O and reads no clock."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Angles = NDArray[np.float64]

POSE_TOLERANCE_RAD = math.radians(20)
TRAVEL_SLACK_RAD = 0.1  # How far past its calibrated ends a limp arm may rest.
RAMP_NS = 2_000_000_000
STALE_NS = 250_000_000
MAX_STEP_PERIODS = 2  # A late cycle makes up for no more than this.
JUMP_RAD = 1.0  # No hand does this between two readings.
BLOCKED_RAD = 0.6
BLOCKED_NS = 1_000_000_000
HINT_STEP_DEG = 5  # Coarse, so that a trembling hand does not change the message.


class Phase(Enum):
    WAITING = auto()  # Nothing is sent. The follower is limp at first, and holds after that.
    RAMPING = auto()
    FOLLOWING = auto()


class Pose(NamedTuple):
    """One reading of an arm, in the follower's angles."""

    time_ns: int
    angles: Angles


class Command(NamedTuple):
    goal: Angles
    engage: bool = False  # Switch the torque on.


@dataclass(frozen=True)
class MotionLimits:
    names: tuple[str, ...]
    is_gripper: NDArray[np.bool_]
    travel: tuple[Angles, Angles]  # No goal is ever outside it.
    allowed: tuple[Angles, Angles]  # Inside the travel. An arm that starts outside only moves in.
    max_speed_rad_s: float
    period_ns: int

    @property
    def max_step_rad(self) -> float:
        return self.max_speed_rad_s * MAX_STEP_PERIODS * self.period_ns / 1e9


class Safety:
    def __init__(self, motion_limits: MotionLimits) -> None:
        self.phase = Phase.WAITING
        self.alarm: str | None = None  # Why it last stopped following.
        self.hint: str | None = None  # What it is waiting for.
        self._motion_limits = motion_limits
        self._goal: Angles | None = None
        self._leader = self._follower = Pose(0, np.zeros(len(motion_limits.names)))
        self._engaged_ns = self._sent_ns = self._tracking_ns = 0

    def step(self, now_ns: int, leader: Pose | None, follower: Pose | None) -> Command | None:
        """What to send the follower after this cycle's readings. A failed reading is None."""
        leader, follower = _if_usable(leader, now_ns), _if_usable(follower, now_ns)
        if self.phase is not Phase.WAITING and (alarm := self._check(now_ns, leader, follower)):
            self._hold(alarm)
        if follower is None and now_ns - self._follower.time_ns > STALE_NS:
            self._goal = None  # It may have lost its power, and its goal with it.
        self._leader, self._follower = leader or self._leader, follower or self._follower
        if leader is None or follower is None:
            self.hint = None
            return None
        if self.phase is Phase.WAITING or self._goal is None:
            return self._engage(now_ns, leader.angles, follower.angles)
        return self._follow(now_ns, self._goal, leader.angles, follower.angles)

    def follower_restarted(self) -> None:
        self._goal = None
        self._hold("the follower lost its power")

    def _hold(self, alarm: str) -> None:
        self.phase, self.alarm = Phase.WAITING, alarm

    def _check(self, now_ns: int, leader: Pose | None, follower: Pose | None) -> str | None:
        if now_ns - self._follower.time_ns > STALE_NS and follower is None:
            return "the follower does not answer"
        if now_ns - self._leader.time_ns > STALE_NS and leader is None:
            return "the leader does not answer"
        if now_ns - min(self._leader.time_ns, self._follower.time_ns) > STALE_NS:
            return f"there was no reading for over {STALE_NS // 1_000_000} ms"
        if leader and (jumped := self._apart(leader.angles, self._leader.angles, JUMP_RAD)):
            return f"the leader's {self._motion_limits.names[jumped[0]]} jumped"
        return None

    def _engage(self, now_ns: int, leader: Angles, follower: Angles) -> Command | None:
        goal = np.clip(follower, *self._motion_limits.travel)
        self.hint = self._outside_travel(goal, follower) or self._mismatch(leader, follower)
        if self.hint:
            return None
        if self._goal is not None:  # Starting from where it is would loosen a grasp.
            goal = np.where(self._motion_limits.is_gripper, self._goal, goal)
        self.phase, self.alarm, self._goal = Phase.RAMPING, None, goal
        self._engaged_ns = self._sent_ns = self._tracking_ns = now_ns
        return Command(goal, engage=True)

    def _follow(self, now_ns: int, last: Angles, leader: Angles, follower: Angles) -> Command:
        motion_limits = self._motion_limits
        blocked = self._apart(last, follower, BLOCKED_RAD)
        if not blocked:
            self._tracking_ns = now_ns
        if now_ns - self._tracking_ns > BLOCKED_NS:
            self._hold(
                f"the follower's {motion_limits.names[blocked[0]]} is blocked or has no torque"
            )
            self._goal = np.where(
                motion_limits.is_gripper, last, np.clip(follower, *motion_limits.travel)
            )
            return Command(self._goal)  # Stop pushing, or it would leap when it comes free.
        ramp = min((now_ns - self._engaged_ns) / RAMP_NS, 1)
        if ramp == 1:
            self.phase = Phase.FOLLOWING
        earned = motion_limits.max_speed_rad_s * (now_ns - self._sent_ns) / 1e9
        step = ramp * min(earned, motion_limits.max_step_rad)
        self._goal = np.clip(np.clip(leader, *motion_limits.allowed), last - step, last + step)
        self._sent_ns = now_ns
        return Command(self._goal)

    def _apart(self, one: Angles, other: Angles, limit_rad: float) -> list[int]:
        """The joints that differ by over the limit, but no gripper, which may hold something."""
        apart = (np.abs(one - other) > limit_rad) & ~self._motion_limits.is_gripper
        return [int(index) for index in np.flatnonzero(apart)]

    def _outside_travel(self, inside: Angles, follower: Angles) -> str | None:
        outside = np.flatnonzero(np.abs(inside - follower) > TRAVEL_SLACK_RAD)
        if not outside.size:
            return None
        names = ", ".join(self._motion_limits.names[index] for index in outside)
        return f"The follower's {names} is past its calibrated range. Move it back, or calibrate."

    def _mismatch(self, leader: Angles, follower: Angles) -> str | None:
        steps = np.degrees(follower - leader) / HINT_STEP_DEG
        turns = [
            f"{self._motion_limits.names[index]} {round(steps[index]) * HINT_STEP_DEG:+d} deg"
            for index in self._apart(leader, follower, POSE_TOLERANCE_RAD)
        ]
        return f"Bring the leader to the follower's pose: {', '.join(turns)}." if turns else None


def _if_usable(pose: Pose | None, now_ns: int) -> Pose | None:
    sound = pose and now_ns - pose.time_ns <= STALE_NS and np.isfinite(pose.angles).all()
    return pose if sound else None
