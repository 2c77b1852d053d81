"""What lies between a simulated arm's encoders and its links: gears, and a spring.

Both remember the past. So that any instant can be asked for in any order, each second is worked out
by itself, after a run-up that is long enough for them to forget what came before.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from rigd_drivers.sim.kinematics import FINGER_M, HAND_M, LINK_M, Array
from rigd_drivers.sim.settings import SimArm

STEP_S = 0.005
STEPS = round(1 / STEP_S)
RUN_UP_S = 2
HISTORY_S = 8  # Gears remember for longer than springs, but only where the motors have been.
HISTORY_STEP_S = 0.1
DAMPING = 0.15
CABLE_HZ = 1.4
SLIDING_SHARE = 0.5  # Of the friction at rest.
STICKS_BELOW_RAD_S = 0.1


class Drivetrain:
    """One arm's links over time. `motors` gives the encoders' true angles at a time in seconds."""

    def __init__(
        self, arm: SimArm, motors: Callable[[float], Array], changes_s: Sequence[float]
    ) -> None:
        """`changes_s` are the starts of activities: an arm may have been still since one."""
        self._arm, self._motors, self._changes_s = arm, motors, changes_s
        self._motors_in = functools.lru_cache(maxsize=8)(self._sample)
        self._second = functools.lru_cache(maxsize=4)(self._work_out)

    def offsets(self, time_s: float) -> Array:
        """How far from the motors the links are, and where a cable on them has swung: two rows."""
        second = math.floor(time_s)
        step, share = divmod((time_s - second) / STEP_S, 1)
        before, after = self._second(second)[int(step) : int(step) + 2]
        offsets: Array = before + share * (after - before)
        return offsets

    def _sample(self, second: int) -> Array:
        return np.array([self._motors(second + step * STEP_S) for step in range(STEPS)])

    def _work_out(self, second: int) -> Array:
        start = second - RUN_UP_S
        seconds = [self._motors_in(each) for each in range(start, second + 1)]
        motors = np.vstack([*seconds, *(self._motors(second + 1 + n * STEP_S) for n in range(3))])
        links = motors
        if self._arm.play_deg or self._arm.stick_deg or self._arm.hang_deg:
            history = [self._motors(time_s) for time_s in self._history_s(start)]
            past, arm = np.vstack([*history, motors]), self._arm
            play, friction, hang = np.radians([arm.play_deg, arm.stick_deg, arm.hang_deg])
            links = behind_gears(past, STEP_S, play / 2, friction, hang * _leverage(past))
            links = links[len(history) :]
        if self._arm.flex_hz:
            links = _on_spring(links, self._arm.flex_hz)
        cable = _on_spring(links, CABLE_HZ) if self._arm.cable else links
        return np.stack([links - motors, cable - motors], axis=1)[RUN_UP_S * STEPS :]

    def _history_s(self, stop_s: float) -> Array:
        changes_s = [change_s for change_s in self._changes_s if change_s < stop_s][-2:]
        ends_s = [*(change_s + HISTORY_S / 2 for change_s in changes_s), stop_s]
        times_s = np.unique(np.add.outer(ends_s, np.arange(-HISTORY_S, 0, HISTORY_STEP_S)))
        return times_s[times_s < stop_s]


def behind_gears(
    motors: Array, step_s: float, half_play: float | Array, friction: float, weight: Array
) -> Array:
    """A link stays put until its drive, less its weight, overcomes friction. Then it slides.

    Forces are given as the angles by which they wind the drive up, once its play is taken up.
    """

    def bounds(friction: float) -> tuple[Array, Array]:
        low, high = weight - friction, weight + friction
        return (
            motors + low + np.where(low > 0, half_play, -half_play),
            motors + high + np.where(high < 0, -half_play, half_play),
        )

    is_slow = np.abs(np.gradient(motors, step_s, axis=0)) < STICKS_BELOW_RAD_S
    columns = np.array([*bounds(friction), *bounds(SLIDING_SHARE * friction), is_slow]).T.tolist()
    links = np.empty_like(motors)
    for joint, rows in enumerate(columns):
        link, is_sliding, path = float(motors[0, joint]), False, []
        for stuck_low, stuck_high, low, high, slow in rows:
            if is_sliding or not stuck_low <= link <= stuck_high:
                is_sliding = not (slow or low <= link <= high)
                link = min(max(link, low), high)
            path.append(link)
        links[:, joint] = path
    return links


def _leverage(angles: Array) -> Array:
    """How a weight at the fingertips turns each joint. It is 1 at an outstretched shoulder."""
    tool_m, yaw = HAND_M + FINGER_M, angles[:, 4]
    pitches = np.cumsum(angles[:, 1:4], axis=1)
    spans_m = np.cos(pitches) * [LINK_M, LINK_M, tool_m]
    spans_m[:, 2] *= np.cos(yaw)
    levers_m = np.zeros_like(angles)
    levers_m[:, 1:4] = np.cumsum(spans_m[:, ::-1], axis=1)[:, ::-1]
    levers_m[:, 4] = -tool_m * np.sin(pitches[:, 2]) * np.sin(yaw)
    return levers_m / (2 * LINK_M + tool_m)


def _on_spring(driven: Array, hz: float) -> Array:
    """A mass on a damped spring whose other end is driven. It swings, but has no delay."""
    turns = math.tau * hz * STEP_S * np.arange(RUN_UP_S * STEPS)
    ringing = np.exp(-DAMPING * turns) * np.sin(math.sqrt(1 - DAMPING**2) * turns)
    ringing /= ringing.sum() * turns[1] ** 2
    bends = np.pad(np.diff(driven, 2, axis=0), ((1, 1), (0, 0)))
    swings = np.array([np.convolve(bend, ringing)[: len(bend)] for bend in bends.T]).T
    return np.asarray(driven - swings)
