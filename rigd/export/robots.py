"""Which robot an episode shows, under the name that LeRobot gives it."""

from rigd.export.episode import InputEpisode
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


def arms_of(episode: InputEpisode) -> list[JointStream]:
    streams = (series.stream for series in episode.streams("joints").values())
    arms = {s.arm: s for s in streams if isinstance(s, JointStream) and s.role == "state"}
    return list(arms.values())


def calibrated(episode: InputEpisode, stream: JointStream) -> JointStream:
    """The stream, with its follower's ranges if it is a command that states none."""
    same = (stream.arm, stream.names, stream.units)
    joints = (each for each in episode.recorded.streams.values() if isinstance(each, JointStream))
    for other in joints if stream.role == "command" else ():
        if other.role == "state" and (other.arm, other.names, other.units) == same:
            ends = {
                "grippers": stream.grippers or other.grippers,
                "limits": stream.limits or other.limits,
            }
            return stream.model_copy(update=ends)
    return stream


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


def robot_type(episode: InputEpisode) -> str | None:
    names = [_name(arm, episode.options.edition) for arm in arms_of(episode)]
    if len(names) == 2 and names[0] == names[1] and names[0].endswith("_follower"):
        return f"bi_{names[0].removeprefix('bi_')}"
    return ", ".join(sorted(set(filter(None, names)))) or None


def _name(arm: JointStream, edition: int) -> str:
    is_known = edition > 1 or arm.hardware.settings.get("driver") == "feetech"
    return (is_known and kind_of(arm)) or arm.hardware.model
