"""What a wrist camera's fingers look like: how a look is learned, and how looks are stored.

The fingers are the edges that stay put while the arm moves. They look different at each opening of
the gripper, so each opening that the gripper dwells at has a look of its own. A general look holds
what is the same at all openings, such as a fixed finger.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from rigd_calib import Array
from rigd_calib.errors import CalibError
from rigd_calib.outline import Edges, Outline

# Openings are shares of the gripper's travel.
SAME_OPENING, OTHER_OPENING = 0.005, 0.05
NEAR_OPENING = 0.02  # Two fingers with a gap between them are still found this far off.
EMPTY_BELOW, EMPTY_ABOVE = 0.03, 0.75
SAME_POSE_RAD = 0.005
OTHER_POSE_RAD = 0.06  # Moves the world's edges well off their places.
VOTES, MOST_MISSES = 6, 1  # An edge is the fingers' if it is in nearly all of so many pictures.
MOST_KEPT = 0.85  # Of a picture's edges. If more stay, it may be frozen, or of another arm.
MIN_POINTS = 20
MOST_DRAFTS = 6


@dataclass(frozen=True)
class Hand:
    """The arm that carries the camera, when a picture was taken."""

    joints_rad: Array  # Roughly in radians. The last may turn the fingers before the camera.
    opening: float | None  # None while the gripper moves.

    def distance_rad(self, other: "Hand") -> float:
        if len(self.joints_rad) != len(other.joints_rad):
            return np.inf
        return float(np.abs(self.joints_rad - other.joints_rad).max())


@dataclass(eq=False)
class Look:
    """The fingers' outline at one opening, or at any if that is None."""

    outline: Outline
    opening: float | None
    last_joint_rad: tuple[float, float]  # The range over which it was in place.
    taken_ns: int = 0
    seen_ns: int = 0  # When it was last in place.

    @property
    def is_general(self) -> bool:
        return self.opening is None

    @property
    def is_empty(self) -> bool:
        """Whether it cannot be that of something held."""
        return self.opening is None or not EMPTY_BELOW < self.opening < EMPTY_ABOVE

    def fits(self, hand: Hand) -> bool:
        if self.opening is None or hand.opening is None:
            return self.is_general
        return abs(hand.opening - self.opening) <= SAME_OPENING

    def is_near(self, hand: Hand) -> bool:
        """Whether it can be found at that opening."""
        if self.opening is None or hand.opening is None or not self.outline.parting.any():
            return self.fits(hand)
        return abs(hand.opening - self.opening) <= NEAR_OPENING

    def note(self, time_ns: int, hand: Hand) -> None:
        """Note that it was in place."""
        angles = (*self.last_joint_rad, float(hand.joints_rad[-1]))
        self.seen_ns, self.last_joint_rad = time_ns, (min(angles), max(angles))

    def is_rigid_at(self, hand: Hand) -> bool:
        """Whether the last joint cannot have moved it, as it would if it lay beyond the camera."""
        low, high = self.last_joint_rad
        is_near = low - SAME_POSE_RAD <= hand.joints_rad[-1] <= high + SAME_POSE_RAD
        return bool(is_near or high - low > OTHER_POSE_RAD)


class _Draft:
    """A look that still holds the world's edges. Each picture from another pose removes some."""

    def __init__(self, outline: Outline, opening: float | None, time_ns: int, hand: Hand) -> None:
        angle = float(hand.joints_rad[-1])
        self.look = Look(outline, opening, (angle, angle), time_ns, time_ns)
        self.voters = [hand]
        self.first_count = len(outline)
        self._misses = np.zeros(len(outline), int)

    def vote(self, time_ns: int, edges: Edges, hand: Hand) -> None:
        is_alike = abs((hand.opening or 0) - (self.voters[-1].opening or 0)) < OTHER_OPENING
        is_near = min(map(hand.distance_rad, self.voters)) < OTHER_POSE_RAD
        if is_near or (self.look.is_general and is_alike):
            return
        misses = self._misses + ~self.look.outline.in_place(edges)
        keep = misses <= MOST_MISSES
        self.look.outline, self._misses = self.look.outline.only(keep), misses[keep]
        self.look.note(time_ns, hand)
        self.voters.append(hand)


class LookLearner:
    """Learns the looks that are missing."""

    def __init__(self) -> None:
        self._drafts: list[_Draft] = []

    def feed(self, time_ns: int, edges: Edges, hand: Hand, found: Sequence[Look]) -> list[Look]:
        """Learn from a picture in which those looks were `found`. Returns any new ones."""
        if hand.opening is None:
            return []
        voted = [draft for draft in self._drafts if draft.look.fits(hand)]
        for draft in voted:
            draft.vote(time_ns, edges, hand)
        covered = {look.is_general for look in (*found, *(draft.look for draft in voted))}
        if wanted := [each for each in (None, hand.opening) if (each is None) not in covered]:
            outline = Outline.of(edges)
            self._drafts += [_Draft(outline, opening, time_ns, hand) for opening in wanted]
        alive = [draft for draft in self._drafts if len(draft.look.outline) >= MIN_POINTS]
        # The general draft is kept first, since it takes the longest.
        alive.sort(key=lambda draft: (draft.look.is_general, draft.look.seen_ns))
        self._drafts = [draft for draft in alive if len(draft.voters) < VOTES][-MOST_DRAFTS:]
        return [
            draft.look
            for draft in alive
            if len(draft.voters) >= VOTES
            and len(draft.look.outline) <= MOST_KEPT * draft.first_count
        ]


class _StoredLook(BaseModel, allow_inf_nan=False):
    opening: float | None
    last_joint_rad: tuple[float, float]
    points: list[tuple[float, float, float, float]] = Field(min_length=MIN_POINTS)  # With normals.


class _StoredLooks(BaseModel):
    size: tuple[int, int]
    looks: list[_StoredLook]


def dump_looks(size: Array, looks: Sequence[Look]) -> bytes:
    """The looks in pictures of that size, as JSON. Their times are left out."""
    stored = [
        _StoredLook(
            opening=look.opening,
            last_joint_rad=look.last_joint_rad,
            points=np.hstack([look.outline.xy, look.outline.normals]).round(3).tolist(),
        )
        for look in looks
    ]
    return _StoredLooks(size=size.tolist(), looks=stored).model_dump_json().encode()


def load_looks(content: bytes) -> tuple[Array, list[Look]]:
    try:
        stored = _StoredLooks.model_validate_json(content)
    except ValidationError:
        raise CalibError("The stored fingers are damaged. They are learned again.") from None
    return np.array(stored.size), [
        Look(Outline(*np.hsplit(np.array(each.points), 2)), each.opening, each.last_joint_rad)
        for each in stored.looks
    ]
