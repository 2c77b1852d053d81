"""From a joint's recorded unit and name to those that a trainer expects."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rigd.errors import RigdError
from rigd.export import robots
from rigd.export.options import Options, Units
from rigd.export.shape import Shape
from rigd.export.take import Take
from rigd.export.timeline import Floats
from rigd_drivers.streams import Gripper, JointStream

RADIANS = {"rad": 1.0, "deg": math.radians(1)}
METRES = {"m": 1.0, "mm": 0.001}
LEROBOT_DEGREE = 4096 / 4095  # LeRobot takes a turn to be 4095 counts.
ALOHA_GRIPPER = Gripper(open=1.4910, closed=-0.6213)
ALOHA_FINGER_M = Gripper(open=0.05800, closed=0.01844)
ALOHA_HORN_M, ALOHA_LINK_M = 0.022, 0.036

# "si" converts what it can, and "aloha" is "radians" with the fingers read as ALOHA reads them.
Scheme = Units | Literal["si", "aloha"]


@dataclass(frozen=True)
class Terms:
    """How one episode's joints are written."""

    scheme: Scheme
    suffix: str = ""  # Of each joint's name.
    as_lerobots_loop: bool = False  # With the other numbers of that loop among the joints.


@dataclass(frozen=True)
class Conversion:
    unit: str
    scale: float = 1
    zero: float = 0  # The recorded value that becomes 0.
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def position(self, values: Floats) -> Floats:
        return ((values - self.zero) * self.scale).clip(*self.bounds)

    def change(self, values: Floats) -> Floats:
        """Of a step or a velocity."""
        return values * self.scale


class AlohaFinger(Conversion):
    """ALOHA's state is the travel of a finger, which the servo moves through a crank."""

    def position(self, values: Floats) -> Floats:
        along_m, across_m = ALOHA_HORN_M * np.sin(values), ALOHA_HORN_M * np.cos(values)
        finger_m = along_m + np.sqrt(ALOHA_LINK_M**2 - across_m**2)
        travel_m = ALOHA_FINGER_M.open - ALOHA_FINGER_M.closed
        return np.asarray((finger_m - ALOHA_FINGER_M.closed) / travel_m)


def terms_of(take: Take) -> Terms:
    options, arms = take.options, robots.arms_of(take)
    kinds = {robots.kind_of(arm) for arm in arms}
    is_lerobots = bool(kinds) and not kinds & {None, robots.ALOHA}
    chosen = options.units
    if chosen == "lerobot" and (options.edition == 1 or not is_lerobots):
        chosen = "lerobot-degrees"
    if chosen not in (None, "lerobot"):
        return Terms(chosen, ".pos" if chosen.startswith("lerobot") else "")
    if not chosen and not (options.has_videos and is_lerobots):
        if options.format == "aloha" or (options.has_rows and kinds == {robots.ALOHA}):
            return Terms(_first_that_fits(take, "aloha"))
        return Terms("recorded" if options.has_rows else "si")
    if kinds == {"unitree_g1"}:  # Its observation has more numbers than its recorder keeps.
        return Terms("recorded", ".q")
    if all(map(robots.is_from_lerobot, arms)):
        return Terms("recorded", ".pos", as_lerobots_loop=True)
    # No LeRobot that writes v2.1 has degrees as its default.
    if kinds == {robots.SO} and (chosen or options.format != "lerobot-v2.1"):
        return Terms(_first_that_fits(take, "lerobot-degrees"), ".pos")
    return Terms(_first_that_fits(take, "lerobot-percent", "lerobot-degrees"), ".pos")


def _first_that_fits(take: Take, *schemes: Scheme) -> Scheme:
    streams = (series.stream for series in take.streams("joints").values())
    joints = [
        (robots.calibrated(take, stream), name)
        for stream in streams
        if isinstance(stream, JointStream) and stream.role in ("state", take.options.action_role)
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


def unit_notes(options: Options, shape: Shape) -> Iterator[str]:
    """What the user of an export must know about its joints' units."""
    vectors = shape.vectors.values() if options.format == "mcap" else [shape.vectors["state"]]
    joints = [e for each in vectors for e in each if not e.convention.startswith("signal")]
    if options.format in ("mcap", "aloha"):
        expected = {"rad", "m"} | ({"fraction"} if options.format == "aloha" else set())
        if odd := dict.fromkeys(f"{e.name} ('{e.unit}')" for e in joints if e.unit not in expected):
            reader = "Foxglove" if options.format == "mcap" else "ALOHA's own code"
            yield f"{reader} expects radians and metres, and these are not: {', '.join(odd)}."
    units = {e.unit for e in joints if e.name.endswith(".pos") and e.part.endswith("arm")}
    if options.has_videos and units in ({"deg"}, {"percent"}):
        said = "degrees" if "deg" in units else "-100 to 100 of their range"
        yield (
            f"The joints are in {said}. Run the policy with LeRobot's "
            f"`use_degrees={str('deg' in units).lower()}`."
        )


def _conversion(stream: JointStream, name: str, scheme: Scheme) -> Conversion | None:
    unit = stream.units[stream.names.index(name)]
    if scheme == "recorded":
        return Conversion(unit)
    if scheme == "si":
        return _si(unit) or Conversion(unit)
    if (gripper := stream.grippers.get(name)) and gripper.open != gripper.closed:
        travel = gripper.open - gripper.closed
        if scheme.startswith("lerobot"):
            return Conversion("percent", 100 / travel, gripper.closed, (0, 100))
        is_finger = scheme == "aloha" and stream.role == "state" and gripper == ALOHA_GRIPPER
        return (AlohaFinger if is_finger else Conversion)("fraction", 1 / travel, gripper.closed)
    if scheme == "lerobot-percent" or (scheme, name, unit) == (
        "lerobot-degrees",
        "gripper",
        "percent",
    ):
        return _percent(stream, name, unit)
    if scheme == "lerobot-degrees" and unit in RADIANS:
        ours = unit == "rad" and stream.hardware.settings.get("calibration_format") == "lerobot"
        return Conversion("deg", RADIANS[unit] / RADIANS["deg"] * (LEROBOT_DEGREE if ours else 1))
    return _si(unit)


def _si(unit: str) -> Conversion | None:
    if unit in METRES:
        return Conversion("m", METRES[unit])
    return Conversion("rad", RADIANS[unit]) if unit in RADIANS else None


def _percent(stream: JointStream, name: str, unit: str) -> Conversion | None:
    if unit == "percent":
        return Conversion(unit)
    low, high = stream.limits.get(name, (0, 0))
    if low >= high:
        return None
    return Conversion("percent", 200 / (high - low), (low + high) / 2, (-100, 100))
