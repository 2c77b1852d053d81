"""Names the cameras that moved, by comparing each episode's placements with those before it."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from rigd.timing.knocks.turns import Jolt, SpanTurn, TurnWatch, knock_of, turn_between
from rigd.timing.rig.learned import CameraModel, LearnedCamera
from rigd_calib import Array
from rigd_calib.fingers import FingerWatch, Knock
from rigd_calib.looks import Hand
from rigd_calib.stills import MOVED_PX, still_shift_px

ADVICE = "Episodes from here on show another view than those before."
LATE_EPISODES = 4  # A small knock may take so many more to prove.
PAUSE_NS = 1_000_000_000  # Put between two episodes.

Timed = TypeVar("Timed", Jolt, SpanTurn)


@dataclass(frozen=True)
class WristView:
    """What a wrist camera saw in one episode, timed from its first frame."""

    length_ns: int
    model: CameraModel | None  # That its spans' turns are measured from.
    spans: Sequence[SpanTurn]
    jolts: Sequence[Jolt]
    pictures: Sequence[tuple[int, Array, Hand]]


@dataclass(frozen=True)
class Placement:
    """What one episode shows of where a camera stood."""

    learned: LearnedCamera | None  # To time the episode with.
    stills: tuple[Array | None, ...] = ()  # Of each half. None where the camera moved about.
    wrist: WristView | None = None


@dataclass(frozen=True)
class Move:
    """A camera's move, for the first episode after it."""

    camera: str
    message: str
    episodes_ago: int  # Of those with this camera.


class _FixedCamera:
    """Compares each still with the first since the last move, so that a creep adds up too."""

    def __init__(self) -> None:
        self._known: list[Array] = []  # That first one, and the latest.
        self._earlier: list[Array] = []  # The last of another scene, which may come back.
        self._steady_lead = 0  # How many more halves had a still than had none.

    def add(self, placement: Placement) -> str | None:
        moves_px = []
        for still in placement.stills:
            self._steady_lead += -1 if still is None else 1
            if still is not None and (shift_px := self._compare(still)) >= MOVED_PX:
                moves_px.append(shift_px / still.shape[1])
        # One that rides on a head or an arm has a still only where that rests.
        if moves_px and self._steady_lead > 0:
            return f"its background shifted by {max(moves_px):.1%} of the picture's width"
        return None

    def _compare(self, still: Array) -> float:
        for known in self._known + self._earlier:
            if (shift_px := still_shift_px(known, still)) is not None:
                self._known = [still] if shift_px >= MOVED_PX else [known, still]
                if shift_px >= MOVED_PX:
                    self._earlier = []
                return shift_px
        self._earlier, self._known = self._known[-1:], [still]
        return 0


class _WristCamera:
    """Plays the episodes, one after another, to the witnesses that watch a wrist camera live."""

    def __init__(self) -> None:
        self._fingers: FingerWatch | None = None
        self._turns = TurnWatch()
        self._model: CameraModel | None = None
        self._starts_ns: deque[int] = deque(maxlen=LATE_EPISODES + 1)
        self._end_ns = 0
        self._has_left_model = False

    def add(self, wrist: WristView) -> tuple[str, int] | None:
        """How it has moved, and how many episodes ago."""
        start_ns, self._end_ns = self._end_ns, self._end_ns + wrist.length_ns + PAUSE_NS
        self._starts_ns.append(start_ns)
        remount = self._remounted(wrist.model, start_ns)
        knock = self._play(wrist, start_ns)
        self._has_left_model |= knock is not None and remount is None
        knock = remount or knock
        if knock is None:
            return None
        self._fingers, self._turns = None, self._turns.since(knock.by_ns)
        self._show_fingers(wrist, start_ns, knock.by_ns)
        ago = sum(each_ns > knock.by_ns for each_ns in self._starts_ns)
        return f"it turned on its mount by about {knock.size_deg:.1f}°", min(ago, LATE_EPISODES)

    def _remounted(self, model: CameraModel | None, start_ns: int) -> Knock | None:
        """Spans under another model cannot be compared with those before, but the models can."""
        if model is None or model == self._model:
            return None
        turn = None if self._has_left_model else turn_between(self._model, model)
        self._model, self._turns, self._has_left_model = model, TurnWatch(None, start_ns), False
        return None if turn is None else Knock(turn, start_ns, start_ns, is_sure=True)

    def _play(self, wrist: WristView, start_ns: int) -> Knock | None:
        self._show_fingers(wrist, start_ns, start_ns)
        self._turns.jolts += (later(jolt, start_ns) for jolt in wrist.jolts)
        for span in wrist.spans:
            self._turns.add(later(span, start_ns))
        knock = knock_of(self._fingers, self._turns)
        return knock if knock and knock.is_sure else None

    def _show_fingers(self, wrist: WristView, start_ns: int, since_ns: int) -> None:
        for time_ns, grey, hand in wrist.pictures:
            if self._fingers is None or not self._fingers.takes(grey):
                self._fingers = FingerWatch.of(grey)
            if start_ns + time_ns >= since_ns:
                focal_px = wrist.model.lens.focal_px if wrist.model else None
                self._fingers.feed(start_ns + time_ns, grey, hand, focal_px)


def later(each: Timed, by_ns: int) -> Timed:
    """A span or a jolt, on a clock that is so far ahead."""
    return replace(each, start_ns=each.start_ns + by_ns, stop_ns=each.stop_ns + by_ns)


class MoveWatch:
    """Takes one rig's episodes in their order. What it keeps of them is bounded."""

    def __init__(self) -> None:
        self._fixed: defaultdict[str, _FixedCamera] = defaultdict(_FixedCamera)
        self._wrists: defaultdict[str, _WristCamera] = defaultdict(_WristCamera)

    def add(self, placements: Mapping[str, Placement], is_checked: bool = False) -> list[Move]:
        """The moves that this episode shows, or that it proves of one shortly before it.

        If the station `is_checked` just before it, later episodes are held only to this one.
        """
        moves = []
        for camera, placement in placements.items():
            if placement.wrist:
                how, ago = self._wrists[camera].add(placement.wrist) or (None, 0)
            else:
                how, ago = self._fixed[camera].add(placement), 0
                if is_checked:
                    self._fixed[camera] = _FixedCamera()
                    self._fixed[camera].add(placement)
            if how:
                moves.append(Move(camera, f"The {camera} camera has moved: {how}. {ADVICE}", ago))
        return moves
