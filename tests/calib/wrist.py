"""Draws what a wrist camera sees: plain fingers before a world that is new in every pose."""

import cv2
import numpy as np

from rigd_calib.looks import Hand
from rigd_drivers.streams import Gripper, JointStream
from tests.timing.knocked import turned_picture

FOCAL_PX = 240
PERIOD_NS = 500_000_000
AXES = np.eye(3)
FINGER = np.array([(0, 160), (14, 158), (58, 260), (12, 260), (4, 200)])
STREAM = JointStream(
    name="arm_state",
    role="state",
    arm="arm",
    names=("a", "b", "gripper"),
    units=("rad", "rad", "m"),
    grippers={"gripper": Gripper(open=1, closed=0)},
)
WORLD = cv2.resize(np.random.default_rng(0).integers(90, 220, (60, 60), np.uint8), (900, 900))


def _fill(grey, corners, level):
    cv2.fillPoly(grey, [np.round(16 * np.array(corners)).astype(np.int32)], level, cv2.LINE_AA, 4)


def wrist_picture(pose, opening=1.0, turn_deg=(0, 0, 0), bent_px=0, held_px=None, spun_deg=0):
    left, top = np.random.default_rng(pose).integers(0, 550, 2)
    grey = np.rot90(WORLD, pose)[top : top + 240, left : left + 320].copy()
    if held_px is not None:
        for stripe in range(8):
            x, y = 105 + held_px + 14 * stripe, 20 + 3 * stripe
            _fill(grey, [(x, y), (x + 14, y), (x + 14, 150), (x, 150)], 250 * (stripe % 2))
    spin = cv2.getRotationMatrix2D((160, 120), spun_deg, 1)
    for side in (-1, 1):
        corners = np.add(FINGER, (8 + 60 * opening, -bent_px)) * (side, 1) + (160, 0)
        _fill(grey, corners @ spin[:, :2].T + spin[:, 2], 30)
    return turned_picture(grey, np.array(turn_deg, float), FOCAL_PX)


class Wrist:
    """An arm that takes a new pose for every picture, unless it rests."""

    def __init__(self):
        self.time_ns = self._pose = 0

    def moments(self, seconds, rests=False, last_joint_rad=0, **how):
        for _ in range(round(seconds * 1e9 / PERIOD_NS)):
            self.time_ns, self._pose = self.time_ns + PERIOD_NS, self._pose + (not rests)
            hand = Hand(np.array([0.1 * self._pose, last_joint_rad]), how.get("opening", 1.0))
            yield self.time_ns, wrist_picture(self._pose, **how), hand

    def streams(self, seconds, **how):
        """The same as joints' rows and pictures."""
        time_ns = np.arange(
            self.time_ns, self.time_ns + round(seconds * 1e9) + PERIOD_NS, 20_000_000
        )
        rows = np.tile([0.0, 0, 1], (len(time_ns), 1))
        rows[:, 0] = 0.1 * time_ns / PERIOD_NS
        return [(STREAM, time_ns, rows)], (each[:2] for each in self.moments(seconds, **how))
