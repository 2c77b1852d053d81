"""Every gate with its defaults. A cause stands before its symptoms, and verdicts keep the order."""

from dataclasses import dataclass
from typing import Literal

Effect = Literal["refuse", "flag", "none"]


@dataclass(frozen=True)
class Gate:
    unit: str | None = None  # None for a gate that has no limit.
    standard: float | None = None  # None where the limit follows from the recording.
    webcam: float | None = None
    effect: Effect = "refuse"
    webcam_effect: Effect | None = None  # Where it differs.
    follows: str | None = None  # The gate whose limit it shares until it is given its own.


GATES: dict[str, Gate] = {
    "complete": Gate(),
    "gate_error": Gate(),
    "shift_check": Gate(),
    "seam": Gate(),
    "missing_stream": Gate(),
    "clock": Gate("ms", follows="skew"),
    "time_order": Gate(),
    "frame_gap": Gate("ms", None, 250),
    "joint_gap": Gate("ms", 100, 250),
    "dropped_frames": Gate("%", 0.5, 5),
    "dropped_samples": Gate("%", 2, 5, "flag"),
    "video_frames": Gate(),
    "non_finite": Gate(),
    "frame_rate": Gate("%", 5, 10),
    "joint_rate": Gate("Hz", 50, None),
    "covered_lens": Gate("s", 3, 3),
    "clipped_exposure": Gate("s", 3, 3),
    "torn_frames": Gate("%", 4, 4),
    "frame_order": Gate("%", 4, 4),
    "repeated_frames": Gate("%", 3, 10, webcam_effect="flag"),
    "frozen_picture": Gate("s", 0.5, 0.5),
    "swapped_joints": Gate(),
    "frozen_joints": Gate("s", 0.5, 0.5),
    "dead_command": Gate(),
    "dead_joint": Gate(),
    "reversed_joint": Gate(),
    "blur": Gate("s", 5, 5),
    "empty_depth": Gate("s", 5, 5),
    "camera_moved": Gate(),
    "joint_jump": Gate("deg", 10, 10),
    "swapped_cameras": Gate(),
    "video_offset": Gate(),
    "foreign_video": Gate(),
    "skew": Gate("ms", 10, 33),
    "camera_skew": Gate("ms", follows="skew"),
    "sync_drift": Gate("ms", follows="skew"),
    "phase": Gate("ms", 4, 10),
    "joint_limits": Gate("deg", 3, 5),
    "lag": Gate("ms", 300, 300),
    "off_command": Gate("deg", 20, 20),
    "offset": Gate("deg", 7, 10),
    "stray_frames": Gate(effect="flag"),
    "camera_shaken": Gate(effect="flag"),
    "copied_command": Gate(effect="flag"),
    "opposite_sign": Gate(effect="flag"),
    "padded_arm": Gate(effect="flag"),
    "clipped_joint": Gate("deg", 15, 15, "flag"),
    "swinging_joint": Gate("deg", 4, 4, "flag"),
    "hunting_exposure": Gate("swings", 4, 4, "flag"),
    "saturation": Gate("s", 5, 5, "flag"),
    "jitter": Gate("deg", 0.6, 0.8, "flag"),
    "jerk": Gate("deg/s^3", 15_000, 15_000, "flag"),
    "gripper_chatter": Gate("swings", 8, 8, "flag"),
    "gripper_idle": Gate("%", 5, 5, "flag"),
    "stall": Gate("s", 3, 3, "flag"),
    "idle": Gate("s", 3, 3, "flag"),
    "min_duration": Gate("s", 2, 2, "flag"),
    "max_duration": Gate("s", 600, 600, "flag"),
    "outcome": Gate(effect="flag"),
    "task": Gate(effect="flag"),
    "reprojection": Gate("px", 0.5, 1),  # Judged in the shift check, not on an episode.
}
