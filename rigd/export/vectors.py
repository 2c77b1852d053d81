"""Which streams make the state, the action and the other vectors, and their values on rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rigd.export import timeline
from rigd.export.episode import InputEpisode, UnfitError
from rigd.export.exporter import Align
from rigd.export.robots import calibrated
from rigd.export.shape import Element
from rigd.export.timeline import Floats, Times
from rigd.export.units import JointFormat, conversion, joint_format_of
from rigd_drivers.robot_types import is_from_lerobot
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream, SignalStream
from rigd_drivers.units import Conversion

MEASURED = ("velocity", "effort")


@dataclass(frozen=True)
class Channel:
    """One element of a vector, with its samples in the export's unit."""

    element: Element
    series: Series
    values: Floats
    is_step: bool = False
    is_switch: bool = False  # It has no values between its samples.

    def at(self, row_ns: Times, align: Align, period_ns: int) -> Floats:
        time_ns = timeline.times_of(self.series, align)
        sound = np.flatnonzero(np.isfinite(self.values))
        sound = sound[np.argsort(time_ns[sound], kind="stable")]
        time_ns, values = time_ns[sound], self.values[sound]
        if self.is_step:
            return timeline.summed(time_ns, values, row_ns, period_ns)
        if align == "arrival" or self.is_switch:
            return values[timeline.latest(time_ns, row_ns)]
        if self.series.stream.kind == "signal":  # A rotation or a button has no mean.
            return values[timeline.nearest(time_ns, row_ns)]
        return timeline.interpolated(time_ns, values, row_ns)


Vectors = dict[str, list[Channel]]


def native_vectors(episode: InputEpisode) -> Vectors:
    """A vector for each joint or signal stream, for a format that has no rows."""
    joint_format = JointFormat(joint_format_of(episode).scheme)
    return {
        name: _channels(episode, [series], joint_format)
        for name, series in episode.streams("joints", "signal").items()
    }


def row_vectors(episode: InputEpisode) -> Vectors:
    """The state, the action, and whatever else each row holds."""
    options, joint_format = episode.options, joint_format_of(episode)
    role = options.action_role
    state, action = _in_role(episode, "state", joint_format), _in_role(episode, role, joint_format)
    if not state:
        raise UnfitError("It has no stream with the role state. A format with rows needs one.")
    if not action:
        raise UnfitError(f"It has no {role} stream. Another --action would take it.")
    _check_none_is_empty(episode, ("state", role))
    vectors = {
        "state": _channels(episode, state, joint_format),
        "action": _channels(episode, action, joint_format),
    }
    plain = JointFormat(joint_format.scheme)
    for column in MEASURED:
        if column not in options.without and all(_has_finite(each, column) for each in state):
            vectors[column] = _channels(episode, state, plain, column)
    used = {series.stream.name for series in state + action}
    for name, series in episode.streams("signal").items():
        if name not in used and getattr(series.stream, "role", None) in (None, "state"):
            vectors[f"signals.{name}"] = _channels(episode, [series], plain)
    for channel in chain.from_iterable(vectors.values()):
        if not np.isfinite(channel.values).any():
            name = channel.series.stream.name
            raise UnfitError(
                f"{channel.element.name} of {name} has no finite value. "
                f"--without {name} would take it."
            )
    return vectors


def _check_none_is_empty(episode: InputEpisode, roles: tuple[str, ...]) -> None:
    """Refuses an episode with an empty joint stream, such as the commands to one arm of two."""
    present = {*episode.streams("joints"), *episode.options.without}
    for name, stream in episode.recorded.streams.items():
        if isinstance(stream, JointStream) and stream.role in roles and name not in present:
            raise UnfitError(f"{name} has no rows. --without {name} would take it.")


def _in_role(episode: InputEpisode, role: str, joint_format: JointFormat) -> list[Series]:
    """The streams of a role: each arm's joints, left before right, then such as a base's."""

    def found(kind: str) -> list[tuple[str, Series]]:
        streams = episode.streams(kind).values()
        own = (each for each in streams if getattr(each.stream, "role", None) == role)
        return sorted(((getattr(s.stream, "arm", "") or "", s) for s in own), key=lambda p: p[0])

    joints = found("joints")
    arms = {arm for arm, _ in joints}
    # A state that has joints needs no more. A base that is steered belongs in the action.
    signals = found("signal")
    if joints and role == "state":
        signals = [(arm, s) for arm, s in signals if _is_among_joints(s, joint_format)]
    return [s for _, s in joints] + [s for arm, s in signals if arm not in arms]


def _is_among_joints(series: Series, joint_format: JointFormat) -> bool:
    return joint_format.as_lerobots_loop and is_from_lerobot(series.stream)


def _has_finite(series: Series, column: str) -> bool:
    return column in series.columns and bool(np.isfinite(series.columns[column]).any(0).all())


def _channels(
    episode: InputEpisode, streams: list[Series], joint_format: JointFormat, column: str = ""
) -> list[Channel]:
    arms = {each.stream.arm for each in streams if isinstance(each.stream, JointStream)}
    channels: list[Channel] = []
    for series, prefix in zip(streams, _prefixes(streams, len(arms) > 1), strict=True):
        stream = series.stream
        if isinstance(stream, JointStream):
            channels += _joints(calibrated(episode, stream), series, joint_format, prefix, column)
        elif isinstance(stream, SignalStream):
            channels += _signals(
                stream, series, "" if _is_among_joints(series, joint_format) else prefix
            )
    return _by_joint(channels) if joint_format.as_lerobots_loop else channels


def _by_joint(channels: list[Channel]) -> list[Channel]:
    """Puts a joint's `.vel` and `.torque` right after its `.pos`, as LeRobot has them."""
    joints = [each.element.name.partition(".")[0] for each in channels]
    return [
        c for _, c in sorted(zip(joints, channels, strict=True), key=lambda p: joints.index(p[0]))
    ]


def _prefixes(streams: list[Series], several_arms: bool) -> list[str]:
    """For each stream, the shortest prefix that keeps the elements' names apart."""

    def prefix(series: Series) -> str:
        if isinstance(series.stream, JointStream):
            return f"{series.stream.arm}_" if several_arms else ""
        return f"{series.stream.name}_" if len(streams) > 1 else ""

    prefixes = [prefix(series) for series in streams]
    names = [p + n for p, s in zip(prefixes, streams, strict=True) for n in s.stream.names]  # type: ignore[union-attr]
    return prefixes if len(set(names)) == len(names) else [f"{s.stream.name}_" for s in streams]


def _joints(
    stream: JointStream, series: Series, joint_format: JointFormat, prefix: str, column: str
) -> Iterable[Channel]:
    for index, name in enumerate(stream.names):
        to, gripper = conversion(stream, name, joint_format.scheme), stream.grippers.get(name)
        raw = series.columns[column or "position"][:, index]
        # A gripper with an open and a closed value is a position, whatever its arm's joints are.
        convention: str = "absolute" if gripper else stream.convention
        unit, values = to.unit, to.position(raw) if convention == "absolute" else to.change(raw)
        if column:
            convention = "measured"
            unit, values = _measured(stream, index, raw, to, column)
        is_switch = False
        if gripper and not column:
            rises = (gripper.open - gripper.closed) * to.scale >= 0
            convention += f", opens {'upward' if rises else 'downward'}"
            is_switch = bool(np.isin(raw, (gripper.open, gripper.closed)).all())
        elif convention == "absolute" and _has_old_zero(stream):
            convention += ", from the zero of an old LeRobot calibration"
        part = f"{prefix}gripper" if gripper else f"{prefix or 'single_'}arm"
        full_name = prefix + name.removesuffix(joint_format.suffix) + joint_format.suffix
        element = Element(name=full_name, unit=unit, convention=convention, part=part)
        yield Channel(element, series, values, convention == "delta", is_switch)


def _has_old_zero(stream: JointStream) -> bool:
    """Whether an old LeRobot calibration puts its zeros up to half a turn from today's."""
    return stream.hardware.settings.get("calibration_format") == "lerobot_old"


def _measured(
    stream: JointStream, index: int, raw: Floats, to: Conversion, column: str
) -> tuple[str, Floats]:
    if column == "velocity":
        return f"{to.unit}/s", to.change(raw)
    units = stream.hardware.settings.get("effort_units")
    is_stated = isinstance(units, list) and len(units) == len(stream.names)
    return str(units[index]) if is_stated and isinstance(units, list) else "unstated", raw


def _signals(stream: SignalStream, series: Series, prefix: str) -> Iterable[Channel]:
    terms = [f"{key} {value}" for key in ("frame", "rotation") if (value := getattr(stream, key))]
    for index, (name, unit) in enumerate(zip(stream.names, stream.units, strict=True)):
        convention = ", ".join(["signal", *terms])
        element = Element(name=prefix + name, unit=unit, convention=convention, part=stream.name)
        # A signal with no rate has a sample only when it changes.
        yield Channel(
            element, series, series.columns["values"][:, index], False, not stream.rate_hz
        )
