"""Sums up where a camera stood in one episode, for `moves.py` to compare with the next."""

from collections.abc import Sequence

import numpy as np

from rigd.audit.moves import Placement, WristView, later
from rigd.timing.knocks.hands import hand_at
from rigd.timing.knocks.jolts import OVERLAP_FRAMES, find_jolts
from rigd.timing.knocks.mount import after_turn, span_turns
from rigd.timing.knocks.turns import Jolt, SpanTurn, carrying_arm, pooled_turn
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import CameraModel, LearnedCamera
from rigd.timing.tracking import Grey
from rigd_calib.stills import still_of

SAMPLE_PERIOD_NS = 330_000_000
MOST_SAMPLES = 64  # At 320 pixels wide they take 5 MB.
JOLT_BATCH_FRAMES = 90
STILL_PICTURES = 9  # Their median is rid of an arm that covers a spot less than half of the time.


class PictureSampler:
    """Keeps a bounded number of a camera's shrunk pictures, evenly spread over an episode."""

    def __init__(self) -> None:
        self.pictures: list[tuple[int, Grey]] = []
        self._period_ns = SAMPLE_PERIOD_NS

    def add(self, time_ns: int, grey: Grey) -> None:
        if self.pictures and grey.shape != self.pictures[0][1].shape:
            return
        if not self.pictures or abs(time_ns - self.pictures[-1][0]) >= self._period_ns:
            self.pictures.append((time_ns, grey))
        if len(self.pictures) > MOST_SAMPLES:
            self.pictures, self._period_ns = self.pictures[::2], 2 * self._period_ns


def placement_of(
    footages: Sequence[Footage],
    pictures: Sequence[tuple[int, Grey]],
    learned: LearnedCamera | None,
    on_wrist: bool,
    carrier: str | None = None,
) -> Placement:
    """A camera's placement in one episode, from its tracks and a `PictureSampler`'s pictures.

    `carrier` is a wrist camera's arm. It is needed only where there are several, and no model.
    """
    model = learned.model if learned and carrying_arm(learned.model) else None
    if (on_wrist or model) and pictures:
        wrist = _wrist_view(footages, pictures, model, carrying_arm(model) or carrier)
        if learned and model and (turn := pooled_turn(wrist.spans)) is not None:
            learned = learned.model_copy(update={"model": after_turn(model, turn)})
        return Placement(learned, wrist=wrist)
    greys = [grey for _, grey in pictures]
    halves = greys[: len(greys) // 2], greys[len(greys) // 2 :]
    stills = (still_of(half[:: max(1, len(half) // STILL_PICTURES)]) for half in halves if half)
    return Placement(learned, tuple(stills))


def _wrist_view(
    footages: Sequence[Footage],
    pictures: Sequence[tuple[int, Grey]],
    model: CameraModel | None,
    arm: str | None,
) -> WristView:
    spans: list[SpanTurn] = []
    jolts: list[Jolt] = []
    shown = []
    first_ns = min(time_ns for time_ns, _ in pictures)
    last_ns = max(time_ns for time_ns, _ in pictures)
    for footage in footages:
        if model and footage.size == model.lens.size:
            spans += span_turns(footage, model)
            for first in range(0, len(footage.frames), JOLT_BATCH_FRAMES):
                frames = footage.frames[first : first + JOLT_BATCH_FRAMES + OVERLAP_FRAMES]
                jolts += find_jolts(frames, np.array(footage.size), model.lens.focal_px)
            last_ns = max([last_ns, *(span.stop_ns for span in spans[-1:])])
        states = [
            motion
            for motion in footage.streams
            if (motion[0].kind, motion[0].role) == ("joints", "state")
            and arm in (None, motion[0].arm)
        ]
        if len({stream.arm for stream, _, _ in states}) == 1:
            hands = ((t - first_ns, grey, hand_at(states, t)) for t, grey in pictures)
            shown += [(time_ns, grey, hand) for time_ns, grey, hand in hands if hand]
    spans, jolts = [later(s, -first_ns) for s in spans], [later(j, -first_ns) for j in jolts]
    return WristView(last_ns - first_ns, model, spans, jolts, shown)
