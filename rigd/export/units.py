"""Chooses the unit and name that a trainer expects for each joint."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rigd.errors import RigdError
from rigd.export import robots
from rigd.export.episode import InputEpisode
from rigd.export.exporter import Units
from rigd.export.shape import Element
from rigd_drivers import robot_types
from rigd_drivers.streams import JointStream
from rigd_drivers.units import (
    ALOHA_GRIPPER_RAD,
    AlohaFinger,
    Conversion,
    gripper_fraction,
    gripper_percent,
    range_percent,
    to_lerobot_degrees,
    to_si,
)

# "si" converts what it can, and "aloha" is "radians" with the fingers read as ALOHA reads them.
Scheme = Units | Literal["si", "aloha"]


@dataclass(frozen=True)
class JointFormat:
    """How one episode's joints are written."""

    scheme: Scheme
    suffix: str = ""  # Of each joint's name.
    as_lerobots_loop: bool = False  # With the other numbers of that loop among the joints.


def joint_format_of(episode: InputEpisode) -> JointFormat:
    """The units that the user chose, or else those of the format's recorder for this robot."""
    options, recorder, arms = episode.options, episode.needs.recorder, robots.arms_of(episode)
    kinds = {robot_types.kind_of(arm) for arm in arms}
    is_lerobots = bool(kinds) and not kinds & {None, robot_types.ALOHA}
    chosen = options.units
    if chosen == "lerobot" and (options.edition == 1 or not is_lerobots):
        chosen = "lerobot-degrees"
    if chosen not in (None, "lerobot"):
        return JointFormat(chosen, ".pos" if chosen.startswith("lerobot") else "")
    if not chosen and recorder == "ros":
        return JointFormat("si")
    if not chosen and not (is_lerobots and recorder in ("lerobot", "lerobot-before-degrees")):
        is_alohas = recorder == "aloha" or kinds == {robot_types.ALOHA}
        return JointFormat(_first_that_fits(episode, "aloha") if is_alohas else "recorded")
    if kinds == {"unitree_g1"}:  # Its observation has more numbers than its recorder keeps.
        return JointFormat("recorded", ".q")
    if all(map(robot_types.is_from_lerobot, arms)):
        return JointFormat("recorded", ".pos", as_lerobots_loop=True)
    if kinds == {robot_types.SO} and (chosen or recorder == "lerobot"):
        return JointFormat(_first_that_fits(episode, "lerobot-degrees"), ".pos")
    return JointFormat(_first_that_fits(episode, "lerobot-percent", "lerobot-degrees"), ".pos")


def _first_that_fits(episode: InputEpisode, *schemes: Scheme) -> Scheme:
    streams = (series.stream for series in episode.streams("joints").values())
    joints = [
        (robots.calibrated(episode, stream), name)
        for stream in streams
        if isinstance(stream, JointStream) and stream.role in ("state", episode.options.action_role)
        for name in stream.names
    ]
    fitting = (each for each in schemes if all(_conversion(*joint, each) for joint in joints))
    return next(fitting, "recorded")


def conversion(stream: JointStream, name: str, scheme: Scheme) -> Conversion:
    if found := _conversion(stream, name, scheme):
        return found
    need = "its range" if scheme == "lerobot-percent" else "an angle or a length"
    raise RigdError(
        f"These units need {need} for {name} of {stream.name}, which was recorded in "
        f"'{stream.units[stream.names.index(name)]}'. Use --units recorded."
    )


def joints_not_in(units: set[str], vectors: Iterable[Iterable[Element]]) -> str:
    """A list, for the user, of the joints that have none of these units."""
    joints = (e for each in vectors for e in each if not e.convention.startswith("signal"))
    return ", ".join(dict.fromkeys(f"{e.name} ('{e.unit}')" for e in joints if e.unit not in units))


def _conversion(stream: JointStream, name: str, scheme: Scheme) -> Conversion | None:
    unit = stream.units[stream.names.index(name)]
    if scheme == "recorded":
        return Conversion(unit)
    if scheme == "si":
        return to_si(unit) or Conversion(unit)
    if (gripper := stream.grippers.get(name)) and gripper.open != gripper.closed:
        if scheme.startswith("lerobot"):
            return gripper_percent(gripper)
        is_finger = scheme == "aloha" and stream.role == "state" and gripper == ALOHA_GRIPPER_RAD
        return gripper_fraction(gripper, AlohaFinger if is_finger else Conversion)
    is_lerobots_gripper = (scheme, name, unit) == ("lerobot-degrees", "gripper", "percent")
    if unit == "percent" and (scheme == "lerobot-percent" or is_lerobots_gripper):
        return Conversion(unit)
    if scheme == "lerobot-percent":
        low, high = stream.limits.get(name, (0, 0))
        return range_percent(low, high) if low < high else None
    if scheme == "lerobot-degrees":
        calibration = stream.hardware.settings.get("calibration_format")
        from_counts = unit == "rad" and calibration == "lerobot"
        return to_lerobot_degrees(unit, from_counts=from_counts) or to_si(unit)
    return to_si(unit)
