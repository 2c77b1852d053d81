"""Finds the pictures that break a video's flow: tears, cuts, strays and steps back."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rigd.gates.gate_input import GateInput, is_wrist
from rigd.gates.motion import Floats, Mask
from rigd_drivers.series import Series

MEASURES = ("leap", "turn", "tear", "stalled", "change", "difference", "brightness")
QUIET_CHANGE = 2.5  # Grey levels. A codec's noise stays under this.
TORN_WIDTH = 0.6  # The scene's own edges reach about 0.25, and seldom 0.55.
PARTLY_TORN_WIDTH = 0.35  # Enough in a picture that also leaps.
STALLED_HEIGHT = 0.06
LASTING_LEAP = 0.2
AROUND_FRAMES = 4
LEAST_LEAP = 0.01
USUAL_LEAP = 0.0015
# Of a leap, to those around it. Quick motion reaches the first, and hardly ever the second.
POSSIBLE_CUT, SURE_CUT = 4.0, 10.0
RELIT_RATIO = 1.15
FEW_ROWS_S = 0.35
PARTLY_UNDONE, MOSTLY_UNDONE, UNDONE = 0.3, 0.6, 0.7
BACK_STEP_SHARE = 0.8  # Of the steps on each side, which each span two or three frames.
EVEN_SIDES = 0.7
LONGEST_PERIOD_S = 0.08  # In slower video, ordinary motion undoes itself as often as not.
GAP_PERIODS = 1.5
JUMP_RAD, JUMP_RATIO = 0.025, 1.8
SNAP_TRAVEL = 0.15  # Of a gripper, between two pictures.
QUICK_TRAVEL, QUICK_SPAN_S = 0.15, 0.2
FINGERS_LEAP = 0.08  # About the share of a wrist's picture that its fingers sweep.
EXCUSED_S = 0.7  # A camera may be this far from the joints in time.
EXCUSES = ("seam", "moved", "shaken", "reopened", "device_lost", "clock_reset")


@dataclass(frozen=True)
class Breaks:
    """The breaks in one camera's video. A mask marks the picture after one, or a bad picture."""

    time_s: Floats
    excused: Mask  # The world itself jumped here, or the camera lost frames.
    least_leap: Floats
    leap: Floats
    turn: Floats
    tear: Floats
    stalled: Floats
    change: Floats
    difference: Floats
    brightness: Floats

    @classmethod
    def of(cls, inputs: GateInput, series: Series) -> Self | None:
        measured = inputs.measures(series, *MEASURES)
        if measured is None or len(measured[0]) <= 2 * AROUND_FRAMES:
            return None
        columns = np.nan_to_num(measured)
        columns[1:-1, 0] = 0  # How it differs from a picture before the take is no matter.
        excused = _excused(inputs, series.stream.name, measured[0])
        least_leap = _least_leap(inputs, series.stream.name, measured[0])
        return cls(measured[0], excused, least_leap, *columns[1:])

    @cached_property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.time_s)))

    @cached_property
    def torn(self) -> Mask:
        """Pictures with a seam. They leap out as they leap in, unlike a new scene with an edge."""
        alone = self._leaps(POSSIBLE_CUT) & _next(self._leaps(POSSIBLE_CUT))
        lasts = np.append(self.leap[1:] < LASTING_LEAP * self.leap[:-1], False)
        lined = self.tear >= np.where(alone, PARTLY_TORN_WIDTH, TORN_WIDTH)
        return np.asarray(lined & ~lasts & ~self.excused)

    @cached_property
    def partly_stale(self) -> Mask:
        """Pictures of which a part is the one before. A codec does that too, now and then."""
        return np.asarray(_next((self.stalled >= STALLED_HEIGHT) & (self.turn < UNDONE)))

    @cached_property
    def possible_cuts(self) -> Mask:
        explained = self.torn | _previous(self.torn) | self.excused
        return np.asarray(self._leaps(POSSIBLE_CUT) & ~explained)

    @cached_property
    def sure_leaps(self) -> Mask:
        return self._leaps(SURE_CUT)

    @cached_property
    def strays(self) -> Mask:
        """A few pictures that a cut parts from the rest on each side, or from the take's end."""
        strays, last = np.zeros_like(self.excused), len(self.time_s)
        sure = np.append(self.sure_leaps, False)
        for first, after in pairwise([0, *np.flatnonzero(self.possible_cuts).tolist(), last]):
            is_brief = (after - first) * self.period_s <= FEW_ROWS_S
            strays[first:after] = is_brief and (sure[first] or sure[after])
        return strays

    @cached_property
    def jumps(self) -> Mask:
        """Sure cuts, but for those that end a still spell, as a frozen picture's thaw does."""
        thaws = _previous(self.change) < QUIET_CHANGE
        return np.asarray(self.possible_cuts & self.sure_leaps & ~thaws)

    @cached_property
    def cuts(self) -> Mask:
        """The jumps after which the scene stays, unless the light changed with them."""
        ratio = (self.brightness + 1) / (_previous(self.brightness) + 1)
        relit = np.maximum(ratio, 1 / ratio) > RELIT_RATIO
        others = relit | self.strays | _previous(self.strays)
        return np.asarray(self.jumps & ~others)

    @cached_property
    def undone(self) -> Mask:
        """Pictures that leap, and against the leap before, as most do in a shuffled video."""
        leaps = (self.leap > LEAST_LEAP) & (self.turn > MOSTLY_UNDONE)
        return np.asarray(leaps & (self.period_s < LONGEST_PERIOD_S))

    @cached_property
    def steps_back(self) -> Mask:
        """A short step against the motion between two long ones, as where neighbours swapped."""
        sides = np.sort([_previous(self.difference), _next(self.difference)], axis=0)
        short = (self.difference < BACK_STEP_SHARE * sides[0]) & (sides[0] > EVEN_SIDES * sides[1])
        undone = np.minimum(self.turn, _next(self.turn)) > UNDONE
        return np.asarray(short & undone & (self.period_s < LONGEST_PERIOD_S))

    @cached_property
    def bounces(self) -> Mask:
        """Pictures at which smooth motion turns back for a moment. A shake would go on."""
        turns = np.minimum(self.turn, _next(self.turn)) > PARTLY_UNDONE
        is_smooth = np.maximum(_previous(self.turn), _next(_next(self.turn))) < 0
        return np.asarray(turns & is_smooth & (self.period_s < LONGEST_PERIOD_S))

    def _leaps(self, ratio: float) -> Mask:
        return np.asarray(self.leap > np.maximum(self.least_leap, ratio * self._usual_leap))

    @cached_property
    def _usual_leap(self) -> Floats:
        """The third largest leap around each picture, since a stray one leaps twice."""
        padded = np.pad(self.leap, AROUND_FRAMES, mode="median", stat_length=2 * AROUND_FRAMES)
        around = sliding_window_view(padded, 2 * AROUND_FRAMES + 1)
        usual = np.sort(around, axis=1)[:, -3]
        # At the take's ends, most of a quick movement may lie outside it.
        usual[[1, -1]] = np.maximum(usual[[1, -1]], self.leap[[2, -2]])
        return np.asarray(usual + USUAL_LEAP)


def _previous(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])


def _next(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[1:], np.zeros_like(values[:1])])


def _stands_out(steps: Floats) -> Mask:
    beside = np.maximum(_previous(steps), _next(steps))
    return np.asarray(steps > np.maximum(JUMP_RAD, JUMP_RATIO * beside))


def _least_leap(inputs: GateInput, camera: str, time_s: Floats) -> Floats:
    """The least leap that counts in each picture. A wrist's quick fingers explain a small one."""
    least = np.full(len(time_s), LEAST_LEAP)
    for motion in inputs.robot if is_wrist(camera) else ():
        travel = np.abs(motion.at(time_s + QUICK_SPAN_S) - motion.at(time_s - QUICK_SPAN_S))
        least[travel[:, motion.is_gripper].max(axis=1, initial=0) > QUICK_TRAVEL] = FINGERS_LEAP
    return least


def _excused(inputs: GateInput, camera: str, time_s: Floats) -> Mask:
    incidents = inputs.incidents(camera, *EXCUSES, to_s=np.inf)
    moments_s = [inputs.moment_s(incident.time_ns) for incident in incidents]
    for motion in inputs.robot:
        each = np.abs(np.diff(motion.at(time_s), axis=0))
        arm, fingers = (
            each[:, own].max(axis=1, initial=0) for own in (~motion.is_gripper, motion.is_gripper)
        )
        snaps = fingers > SNAP_TRAVEL
        # The rest of a snap may lie outside the take.
        snaps[[0, -1]] |= _stands_out(fingers)[[0, -1]]
        moments_s += time_s[1:][_stands_out(arm) | snaps].tolist()
    apart_s = np.diff(time_s, prepend=time_s[0])
    excused = apart_s > GAP_PERIODS * np.median(apart_s)
    for moment_s in moments_s:
        first, after = np.searchsorted(time_s, [moment_s - EXCUSED_S, moment_s + EXCUSED_S])
        excused[first:after] = True
    return np.asarray(excused)
