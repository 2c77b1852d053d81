"""A recording and its rules, with the views of it that several gates share."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.following.diagnosis import diagnose
from rigd.gates.following.steps import step_faults, step_traces
from rigd.gates.following.traces import Fault, Trace, shared_joints, traces_of
from rigd.gates.motion import Floats, Mask, Motion, motion_of, seconds
from rigd.gates.recording import Incident, Recording
from rigd.gates.rules import Rules
from rigd.timing.results import PictureMatch, Skew
from rigd_drivers.series import Series

SLOWEST_ARM_S = 1.0  # A lenient `lag` limit must not blind the other joint gates.
WRIST = re.compile("wrist|in.?hand", re.IGNORECASE)
INCIDENT_REACH_S = 2.0  # A lost device is noticed some time after its last sample.


class GripperOpening(NamedTuple):
    """How open one gripper is, at even times: 0 is closed and 1 is open."""

    stream: str
    joint: str
    time_s: Floats
    opening: Floats


@dataclass(frozen=True)
class GateInput:
    """What a gate's function is given.

    `duration_s`, `live`, `builder`, `streams`, `time_s`, `robot` and `grippers` are public.
    """

    recording: Recording
    rules: Rules
    live: bool = False  # Only the last few seconds are here, and more will come.

    @property
    def duration_s(self) -> float:
        return max(0, self.recording.stop_ns - self.recording.start_ns) / 1e9

    @property
    def is_foreign(self) -> bool:
        """Whether another recorder made it."""
        return self.recording.session is None

    def builder(
        self, gate: str, stream: str | None = None, derived: float = math.inf
    ) -> FindingBuilder:
        """Makes a gate's findings. `derived` is the default of a limit that the recording gives."""
        return FindingBuilder(
            self.rules, gate, stream, self.rules.limit(gate, stream, derived=derived)
        )

    def streams(self, *kinds: str) -> Iterator[tuple[str, Series]]:
        """Each stream of these kinds, or of any, with its name."""
        for name, series in self.recording.streams.items():
            if not kinds or series.stream.kind in kinds:
                yield name, series

    def time_s(self, series: Series) -> Floats:
        """Each row's time from the take's start."""
        return seconds(series.columns["time_ns"], self.recording.start_ns)

    def is_inside(self, time_s: Floats) -> Mask:
        return (time_s >= 0) & (time_s < self.duration_s)

    def inside(self, series: Series) -> Floats:
        """The times of the rows within the take, in order."""
        time_s = self.time_s(series)
        return np.sort(time_s[self.is_inside(time_s)])

    def measures(self, series: Series, *names: str) -> list[Floats] | None:
        """The pictures' times and then their named measures, or None if those were not taken."""
        time_s = self.time_s(series)
        columns = [np.asarray(series.measures.get(name, ()), dtype=np.float64) for name in names]
        if any(len(column) != len(time_s) or np.isnan(column).all() for column in columns):
            return None
        order = np.argsort(time_s, kind="stable")
        order = order[self.is_inside(time_s[order])]
        return [column[order] for column in (time_s, *columns)] if len(order) else None

    @cached_property
    def motions(self) -> dict[str, Motion]:
        start_ns, stop_ns = self.recording.start_ns, self.recording.stop_ns
        found = {name: motion_of(series, start_ns, stop_ns) for name, series in self.streams()}
        return {name: motion for name, motion in found.items() if motion}

    @cached_property
    def robot(self) -> list[Motion]:
        """What each arm did: its state, or else its command, or else its leader."""
        arms = dict.fromkeys(motion.stream.arm for motion in self.motions.values())
        return [motion for arm in arms for motion in self.of_arm(arm, "state", "command", "leader")]

    @cached_property
    def grippers(self) -> list[GripperOpening]:
        return [
            GripperOpening(motion.stream.name, joint, motion.grid_s, opening)
            for motion in self.robot
            for joint, opening in zip(motion.stream.names, motion.on_grid.T, strict=True)
            if joint in motion.stream.grippers
        ]

    @cached_property
    def states(self) -> list[Motion]:
        return [each for each in self.robot if each.stream.role == "state" and each.arm_names]

    def told(self, state: Motion) -> Motion | None:
        """An arm's command, or else its leader, where that names joints of its state."""
        streams = self.of_arm(state.stream.arm, "command", "leader")
        return next((told for told in streams if shared_joints(state, told)), None)

    def match(self, camera: str) -> PictureMatch:
        return self.recording.matches.get(camera, PictureMatch())

    def skew(self, camera: str) -> Skew:
        return self.recording.skews.get(camera, Skew())

    def followed_arms(self, camera: str) -> set[str]:
        """The arms that a camera followed in the shift check."""
        session = self.recording.session
        return set(session.followed_arms.get(camera, ()) if session else ())

    def lag_s(self, state: Motion) -> float | None:
        lag_ms = self.recording.lags_ms.get(state.stream.arm)
        return lag_ms / 1000 if lag_ms is not None and math.isfinite(lag_ms) else None

    @cached_property
    def traces(self) -> list[Trace]:
        found = []
        for state in self.states:
            if told := self.told(state):
                slowest_s = min(self.rules.limit("lag", state.stream.name) / 1000, SLOWEST_ARM_S)
                found += traces_of(state, told, self.lag_s(state), slowest_s)
        return found

    @cached_property
    def step_traces(self) -> list[Trace]:
        """The traces of arms that are commanded in steps. Their scale needs the whole take."""
        return [
            trace
            for state in self.states
            if not self.live and not self.of_arm(state.stream.arm, "command")
            for _, series in self.streams("joints", "signal")
            for trace in step_traces(state, series, self.time_s(series))
        ]

    @cached_property
    def joint_faults(self) -> list[Fault]:
        stepped = (next(step_faults(trace), None) for trace in self.step_traces)
        return [*diagnose(self.traces, live=self.live), *filter(None, stepped)]

    def of_arm(self, arm: str, *roles: str) -> list[Motion]:
        """An arm's streams in the first of these roles that it has."""
        own = [motion for motion in self.motions.values() if motion.stream.arm == arm]
        by_role = ([motion for motion in own if motion.stream.role == role] for role in roles)
        return next(filter(None, by_role), [])

    def incidents(
        self, stream: str | None, *kinds: str, from_s: float = 0, to_s: float | None = None
    ) -> list[Incident]:
        """The incidents of a stream and of the station, or of every stream if it is None."""
        to_s = self.duration_s if to_s is None else to_s
        return [
            incident
            for incident in self.recording.incidents
            if incident.kind in kinds
            and (stream is None or incident.stream in (stream, None))
            and from_s <= self.moment_s(incident.time_ns) <= to_s
        ]

    def advice(self, stream: str, usual: str, span_s: tuple[float, float] | None = None) -> str:
        """What the station knows about a stream's silence, or else the `usual` advice."""
        from_s, to_s = span_s or (0, self.duration_s)
        reach = {"from_s": from_s - INCIDENT_REACH_S, "to_s": to_s + INCIDENT_REACH_S}
        lost = self.incidents(stream, "device_lost", **reach)
        known = lost or self.incidents(stream, "reopened", "clock_reset", **reach)
        return sentence(known[0].message) if known else usual

    def moment_s(self, time_ns: int) -> float:
        return (time_ns - self.recording.start_ns) / 1e9

    def at(self, time_s: float) -> str:
        """Words that place a moment. A live window does not know where the take began."""
        return "" if self.live else f" at {max(0.0, time_s):.1f} s"


def is_wrist(camera: str) -> bool:
    """Whether a camera's name says that an arm carries it. Other recorders give no other sign."""
    return bool(WRIST.search(camera))


def title(series: Series) -> str:
    """How a message names a stream."""
    noun = "camera" if series.stream.kind == "camera" else "stream"
    return f"The {series.stream.name} {noun}"


def sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "?", "!")) else f"{text}."
