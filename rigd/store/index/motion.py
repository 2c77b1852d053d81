"""The few numbers of an episode's motion that the report compares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rigd.episode.meta import Segment
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Motion
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules

PATH_MOMENTS = 6
SPEED_STEP_S = 0.1


def motion_facts(recording: Recording, segments: Sequence[Segment]) -> dict[str, Any]:
    arms = sorted(GateInput(recording, Rules()).robot, key=lambda motion: motion.stream.name)
    arms = [motion for motion in arms if motion.arm_names]
    duration_s = (recording.stop_ns - recording.start_ns) / 1e9
    if not arms or duration_s <= SPEED_STEP_S:
        return {}
    angles_deg = _angles_deg(arms, np.arange(0, duration_s, SPEED_STEP_S))
    moments_s = (np.arange(PATH_MOMENTS) + 0.5) * duration_s / PATH_MOMENTS
    facts = {
        "speed_deg_s": float(np.abs(np.diff(angles_deg, axis=0)).mean() / SPEED_STEP_S),
        "spread_deg": float(angles_deg.std(axis=0).mean()),
        "path_deg": _angles_deg(arms, moments_s).ravel().tolist(),
    }
    grasps = (segment for segment in segments if segment.kind == "gripper_closing")
    if grasp := min(grasps, key=lambda segment: segment.stop_ns, default=None):
        grasping = [motion for motion in arms if motion.stream.name == grasp.stream] or arms
        grasp_s = np.array([(grasp.stop_ns - recording.start_ns) / 1e9])
        facts["grasp_deg"] = _angles_deg(grasping, grasp_s)[0].tolist()
    return facts


def _angles_deg(arms: Sequence[Motion], time_s: Any) -> Any:
    return np.degrees(np.hstack([motion.at(time_s)[:, ~motion.is_gripper] for motion in arms]))
