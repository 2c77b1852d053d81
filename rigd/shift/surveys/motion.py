"""How much the arms have moved in a check, and what kind of motion is still lacking.

Play is a fixed angle and latency a fixed time, so only slow and quick moves both ways part them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rigd.timing.joints import JointHistory
from rigd.timing.monitor import Joints
from rigd.timing.motion import Motion
from rigd.timing.smoothing import Floats

STEP_S = 0.1
STRETCH_NS = 2_000_000_000  # Joints are smoothed in stretches, so that a gap spoils only one.
MOVING_RAD_S, SLOW_RAD_S, QUICK_RAD_S = 0.03, 0.4, 0.8  # Of an arm's fastest joint.
SLOW_S, QUICK_S = 1.0, 0.5
EACH_WAY_RAD = 0.05


@dataclass(frozen=True)
class ArmMotion:
    """The speeds of one arm's joints, fingers aside."""

    arm: str
    joints: Sequence[str]  # None are named where it gives only its flange's pose.
    time_ns: Floats  # Every STEP_S.
    speeds_rad_s: Floats

    def moving_s(self, since_ns: int) -> float:
        return STEP_S * float(np.sum((self._fastest > MOVING_RAD_S) & (self.time_ns >= since_ns)))

    @property
    def lacking(self) -> str | None:
        """What the operator has yet to do with this arm, as an instruction."""
        fastest, travel_rad = self._fastest, STEP_S * self.speeds_rad_s
        each_way_rad = np.minimum(travel_rad.clip(0).sum(0), (-travel_rad).clip(0).sum(0))
        unmoved = [
            j for j, rad in zip(self.joints, each_way_rad, strict=False) if rad < EACH_WAY_RAD
        ]
        if np.all(each_way_rad < EACH_WAY_RAD):
            return f"Move arm {self.arm} to and fro."
        if STEP_S * np.sum(fastest > QUICK_RAD_S) < QUICK_S:
            return f"Now make some quick moves with arm {self.arm}."
        if STEP_S * np.sum((fastest > MOVING_RAD_S) & (fastest < SLOW_RAD_S)) < SLOW_S:
            return f"Now make some slow moves with arm {self.arm}."
        return f"Now turn {', '.join(unmoved)} of arm {self.arm} both ways." if unmoved else None

    @property
    def _fastest(self) -> Floats:
        return np.asarray(np.abs(self.speeds_rad_s).max(axis=1, initial=0))


def arm_motions(streams: Joints) -> dict[str, ArmMotion]:
    """The motion of each arm that has a state, other than of fingers."""
    motion, first_ns = Motion(), {}
    for stream, time_ns, rows in streams:
        motion.add(stream, time_ns, rows)
        first_ns[stream.name] = int(np.asarray(time_ns)[0])
    # An arm's longest state comes last and wins, since its gripper may have a stream too.
    states = sorted(motion.states(), key=lambda history: len(history.stream.names))
    arms = (_arm_motion(history, first_ns[history.stream.name]) for history in states)
    return {each.arm: each for each in arms if each.speeds_rad_s.size}


def _arm_motion(history: JointHistory, first_ns: int) -> ArmMotion:
    stream = history.stream
    names = stream.names if stream.kind == "joints" else ()
    joints = [name for name in names if stream.kind == "joints" and name not in stream.grippers]
    columns = [names.index(joint) for joint in joints] if names else slice(None)
    times_ns: list[float] = []
    speeds_rad_s: list[Floats] = []
    for start_ns in range(first_ns, history.latest_ns or 0, STRETCH_NS):
        if path := history.path(start_ns, start_ns + STRETCH_NS, start_ns, start_ns):
            time_s = np.arange(path.start_s, path.stop_s - STEP_S / 2, STEP_S)
            times_ns.extend(start_ns + 1e9 * time_s)
            speeds_rad_s.extend((path.at(time_s + STEP_S) - path.at(time_s))[:, columns] / STEP_S)
    speeds = np.array(speeds_rad_s) if speeds_rad_s else np.zeros((0, len(joints)))
    return ArmMotion(stream.arm or "", joints, np.array(times_ns), speeds)
