"""Sums up where a camera stood in one episode, for `moves.py` to compare with the next."""

from collections.abc import Sequence

from rigd.audit.moves import Placement
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.tracking import Grey
from rigd_calib.stills import still_of

SAMPLE_PERIOD_NS = 330_000_000
MOST_SAMPLES = 96  # At 320 pixels wide they take 7 MB.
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
) -> Placement:
    """A camera's placement in one episode, from its tracks and a `PictureSampler`'s pictures."""
    if on_wrist:
        return Placement(learned)
    greys = [grey for _, grey in pictures]
    halves = greys[: len(greys) // 2], greys[len(greys) // 2 :]
    stills = (still_of(half[:: max(1, len(half) // STILL_PICTURES)]) for half in halves if half)
    return Placement(learned, tuple(stills))
