"""Names the cameras that moved, by comparing each episode's placements with those before it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from rigd.gates.verdict import Effect, Finding
from rigd.timing.rig.learned import LearnedCamera
from rigd_calib import Array
from rigd_calib.stills import MOVED_PX, still_shift_px

ADVICE = "Episodes from here on show another view than those before."


@dataclass(frozen=True)
class Placement:
    """What one episode shows of where a camera stood."""

    learned: LearnedCamera | None  # To time the episode with.
    stills: tuple[Array | None, ...] = ()  # Of each half. None where the camera moved about.


class _FixedCamera:
    """Compares each still with the first since the last move, so that a creep adds up too."""

    def __init__(self) -> None:
        self._known: list[Array] = []  # That first one, and the latest.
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
        for known in self._known:
            if (shift_px := still_shift_px(known, still)) is not None:
                self._known = [still] if shift_px >= MOVED_PX else [known, still]
                return shift_px
        self._known = [*self._known[-1:], still]  # A scene may be hidden for a while.
        return 0


class MoveWatch:
    """Takes one rig's episodes in their order. It keeps two pictures for each camera."""

    def __init__(self) -> None:
        self._fixed: defaultdict[str, _FixedCamera] = defaultdict(_FixedCamera)

    def add(self, placements: Mapping[str, Placement], effect: Effect = "flag") -> list[Finding]:
        """A failed `camera_moved` for each camera that has moved since the episode before."""
        return [
            Finding(
                name="camera_moved",
                stream=camera,
                verdict="fail",
                effect=effect,
                message=f"The {camera} camera has moved: {how}. {ADVICE}",
            )
            for camera, placement in placements.items()
            if (how := self._fixed[camera].add(placement))
        ]
