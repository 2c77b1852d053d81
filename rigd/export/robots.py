"""Which robot an episode shows, under the name that LeRobot gives it."""

from rigd.export.episode import InputEpisode
from rigd_drivers.robot_types import kind_of
from rigd_drivers.streams import JointStream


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


def robot_type(episode: InputEpisode) -> str | None:
    names = [_name(arm, episode.options.edition) for arm in arms_of(episode)]
    if len(names) == 2 and names[0] == names[1] and names[0].endswith("_follower"):
        return f"bi_{names[0].removeprefix('bi_')}"
    return ", ".join(sorted(set(filter(None, names)))) or None


def _name(arm: JointStream, edition: int) -> str:
    is_known = edition > 1 or arm.hardware.settings.get("driver") == "feetech"
    return (is_known and kind_of(arm)) or arm.hardware.model
