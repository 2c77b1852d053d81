"""Tells which arm a stream describes, under the name that LeRobot gives it."""

from rigd_drivers.streams import JointStream

SO_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
SO, ALOHA = "so_follower", "aloha"
BY_JOINTS: dict[tuple[str, ...], str] = {
    SO_JOINTS: SO,
    ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"): ALOHA,
    (
        "waist", "shoulder", "shoulder_shadow", "elbow", "elbow_shadow", "forearm_roll",
        "wrist_angle", "wrist_rotate", "gripper",
    ): "viperx",
    (
        "shoulder_pitch", "shoulder_yaw", "shoulder_roll", "elbow_flex", "wrist_roll", "wrist_yaw",
        "wrist_pitch",
    ): "hope_jr_arm",
}  # fmt: skip
OMX_EFFORTS = ["fraction"] * 3 + ["A"] * 3  # Its elbow is an XL430, where a Koch has an XL330.


def is_from_lerobot(stream: object) -> bool:
    """Whether LeRobot's own loop published it, through the plugin."""
    return getattr(stream, "loop", {}).get("name") == "lerobot"


def kind_of(arm: JointStream) -> str | None:
    """LeRobot's name for the arm, or None for one that no trainer's recorder knows."""
    if is_from_lerobot(arm):
        return arm.hardware.model
    kind = BY_JOINTS.get(tuple(name.removesuffix(".pos") for name in arm.names))
    settings = arm.hardware.settings
    if kind == SO and settings.get("driver") == "dynamixel":
        return "omx_follower" if settings.get("effort_units") == OMX_EFFORTS else "koch_follower"
    return kind
