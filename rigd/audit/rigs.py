"""What an audit learns of each camera, and the order that asks a worker to learn it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rigd.audit.tracked import TrackedEpisode
from rigd.timing.rig.learned import CameraModel, LearnedCamera
from rigd_calib import Array
from rigd_calib.model import Kinematics
from rigd_calib.stills import still_shift_px

CameraKey = tuple[str, str]  # The rig, and the camera's name.
Stills = Sequence[Array | None]

ELSEWHERE_WIDTHS = 0.025  # About a degree and a half. A smaller knock hardly changes a skew.


@dataclass(frozen=True)
class Learning:
    """What was learned of one camera."""

    camera: str
    learned: LearnedCamera
    episodes: tuple[str, ...] = ()  # Those that it was learned from. None, if an episode stored it.
    has_arms: bool = False  # Whether an arm's model is known, so that a rigid model may be found.
    stills: Stills = ()  # What a fixed camera saw then.
    is_restless: bool = False  # It stood somewhere else in each of the episodes.


@dataclass(frozen=True)
class Lesson:
    """One camera to learn, with all that a worker needs for it."""

    camera: str
    episodes: Sequence[TrackedEpisode]  # Only this camera's pictures are in them.
    named: Mapping[str | None, Kinematics | None]
    last: CameraModel | None  # From earlier episodes.

    def failed(self, cause: str) -> Learning:
        why = f"It could not be learned ({cause}). Report this."
        ids = tuple(each.id for each in self.episodes)
        return Learning(self.camera, LearnedCamera(why_no_model=why), ids)


def is_elsewhere(then: Stills, now: Stills) -> bool:
    """Whether a fixed camera sees another scene, or sees it from quite another place."""
    pairs = [(a, b) for a in then for b in now if a is not None and b is not None]
    shifts = ((still_shift_px(a, b), b.shape[1]) for a, b in pairs)
    is_near = (shift is not None and shift < ELSEWHERE_WIDTHS * width for shift, width in shifts)
    return bool(pairs) and not any(is_near)
