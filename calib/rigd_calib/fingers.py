"""Watches a wrist camera by the fingers in its view. It does no I/O and reads no clock.

The fingers are the edges that stay put while the arm moves. They look different at each opening of
the gripper, so each opening that the gripper dwells at has a look of its own. One more holds what
is the same at all openings, such as a fixed finger.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.outline import Edges, Match, Outline

KNOCK_DEG = 1.1  # Between 0.5 and 2 by a like factor, which allows for a guessed focal length.
FOCAL_WIDTHS = 0.75  # The guess.
VISIBLE_PX = 0.8  # A turn that moves an outline less is beyond what it can tell.
# Openings are shares of the gripper's travel.
SAME_OPENING, OTHER_OPENING = 0.005, 0.05
EMPTY_BELOW, EMPTY_ABOVE = 0.03, 0.9
OTHER_POSE_RAD = 0.06  # Moves the world's edges well off their places.
SAME_POSE_RAD = 0.005
VOTES, MOST_MISSES = 6, 1  # An edge is the fingers' if it is in nearly all of so many pictures.
MIN_POINTS = 20
MOST_LOOKS, MOST_DRAFTS = 24, 6
FOUND_SHARE = 0.6
MOST_STAYED = 0.25  # Of the points that moved. A held thing may slip, and the fingers then stay.
AGREEMENT_DEG, AGREEMENT_SHARE = 0.4, 0.15
LASTING_NS = 2_000_000_000
SEARCH_EVERY_NS = 1_000_000_000
MOST_SIGHTINGS = 30
LOST_PICTURES = 60


@dataclass(frozen=True)
class Hand:
    """The arm that carries the camera, when a picture was taken."""

    joints_rad: Array  # Roughly in radians. The last may turn the fingers before the camera.
    opening: float | None  # None while the gripper moves.

    def distance_rad(self, other: "Hand") -> float:
        return float(np.abs(self.joints_rad - other.joints_rad).max())


@dataclass(eq=False)
class Look:
    """The fingers' outline at one opening, or at any if that is None."""

    outline: Outline
    opening: float | None
    taken_ns: int
    seen_ns: int  # When it was last in place.
    last_joint_rad: tuple[float, float]  # The range over which it was in place.

    def fits(self, hand: Hand) -> bool:
        if self.opening is None or hand.opening is None:
            return self.opening is None
        return abs(hand.opening - self.opening) <= SAME_OPENING

    @property
    def is_empty(self) -> bool:
        """Whether it cannot be that of something held."""
        return self.opening is None or not EMPTY_BELOW < self.opening < EMPTY_ABOVE

    def note(self, time_ns: int, hand: Hand) -> None:
        angles = (*self.last_joint_rad, float(hand.joints_rad[-1]))
        self.seen_ns, self.last_joint_rad = time_ns, (min(angles), max(angles))

    def is_rigid_at(self, hand: Hand) -> bool:
        """Whether the last joint cannot have moved it, as it would if it lay beyond the camera."""
        low, high = self.last_joint_rad
        is_near = low - SAME_POSE_RAD <= hand.joints_rad[-1] <= high + SAME_POSE_RAD
        return bool(is_near or high - low > OTHER_POSE_RAD)


@dataclass(eq=False)
class _Draft:
    """A look that still holds the world's edges. Each picture from another pose removes some."""

    look: Look
    voters: list[Hand]
    misses: Array

    def vote(self, time_ns: int, edges: Edges, hand: Hand) -> None:
        if min(map(hand.distance_rad, self.voters)) < OTHER_POSE_RAD:
            return
        if self.look.opening is None:
            last = self.voters[-1].opening
            if hand.opening is None or last is None or abs(hand.opening - last) < OTHER_OPENING:
                return
        misses = self.misses + ~self.look.outline.in_place(edges)
        keep = misses <= MOST_MISSES
        self.look.outline, self.misses = self.look.outline.only(keep), misses[keep]
        self.look.note(time_ns, hand)
        self.voters.append(hand)


@dataclass(frozen=True)
class _Sighting:
    """A look that was found out of place."""

    time_ns: int
    look: Look
    hand: Hand
    turn: Array
    with_the_world: bool  # The arm stood still, and the whole picture turned alike.


@dataclass(frozen=True)
class Knock:
    """A turn of a wrist camera on its mount."""

    turn: Array  # A rotation vector, in the camera's axes.
    since_ns: int  # The last moment before it at which all was well.
    by_ns: int  # When it had surely come.
    is_sure: bool

    @property
    def size_deg(self) -> float:
        return _degrees(self.turn)


@dataclass
class FingerWatch:
    """Learns the fingers' looks from a few pictures a second, and finds them again in each."""

    size: Array  # Of the pictures, which are about 320 wide.
    focal_px: float
    looks: list[Look] = field(default_factory=list)
    knock: Knock | None = None  # One that is sure is final.
    _drafts: list[_Draft] = field(default_factory=list)
    _sightings: list[_Sighting] = field(default_factory=list)
    _steady: tuple[Edges, Hand] | None = None  # The last picture in which a look was in place.
    _searched_ns: int | None = None
    _lost: tuple[int, int] = (0, 0)  # In how many pictures the empty hand was missed, since when.

    @classmethod
    def of(cls, grey: Array) -> Self:
        """A watch for pictures like this one."""
        return cls(np.array(grey.shape[::-1]), FOCAL_WIDTHS * grey.shape[1])

    def takes(self, grey: Array) -> bool:
        return bool((self.size == grey.shape[::-1]).all())

    def feed(self, time_ns: int, grey: Array, hand: Hand, focal_px: float | None = None) -> None:
        """Judge the next 8-bit grey picture. Give the focal length where it is known."""
        if self.knock and self.knock.is_sure:
            return
        self.focal_px = focal_px or self.focal_px
        edges = Edges(grey)
        fitting = sorted((k for k in self.looks if k.fits(hand)), key=lambda k: k.taken_ns)
        found = []
        for is_general in (True, False):
            looks = [look for look in fitting if (look.opening is None) == is_general]
            # The oldest can vouch for the longest time, and the last seen is the likeliest.
            likeliest = sorted(looks, key=lambda look: look.seen_ns)[-1:]
            looks = list(dict.fromkeys(looks[:1] + likeliest))
            found += islice((k for k in looks if self._find(time_ns, edges, hand, k)), 1)
        self._learn(time_ns, edges, hand, found)
        self._count_lost(fitting, found)
        self._judge()

    @property
    def lost_since_ns(self) -> int | None:
        """Since when the fingers have been missing, if that is long. A hard knock loses them."""
        return self._lost[1] if self._lost[0] >= LOST_PICTURES else None

    def steady_until_ns(self, since_ns: int, turn: Array) -> int:
        """Until when the fingers rule out such a turn, from a moment before it."""
        for look in sorted(self.looks, key=lambda look: look.taken_ns):
            if look.taken_ns <= since_ns < look.seen_ns and self._would_show(look, turn):
                since_ns = look.seen_ns
        return since_ns

    def _would_show(self, look: Look, turn: Array) -> bool:
        return look.outline.visible_px(turn, self.size, self.focal_px) >= VISIBLE_PX

    def _find(self, time_ns: int, edges: Edges, hand: Hand, look: Look) -> bool:
        """Look for a look, and note where it is."""
        match = self._match(time_ns, edges, look)
        if match is None:
            return False
        if _degrees(match.turn) < KNOCK_DEG or not self._would_show(look, match.turn):
            if _degrees(match.turn) < KNOCK_DEG * 2 / 3:
                look.note(time_ns, hand)
                self._steady = edges, hand
            return True
        stayed = look.outline.in_place(edges)
        if (stayed & ~match.found).sum() > MOST_STAYED * (match.found & ~stayed).sum():
            return False
        if look.is_rigid_at(hand):
            with_the_world = self._has_world_turned(edges, hand, match.turn)
            sighting = _Sighting(time_ns, look, hand, match.turn, with_the_world)
            self._sightings = [*self._sightings[1 - MOST_SIGHTINGS :], sighting]
        return True

    def _match(self, time_ns: int, edges: Edges, look: Look) -> Match | None:
        guesses = [np.zeros(3), *(each.turn for each in self._sightings[-1:])]
        matches = [look.outline.match(edges, self.focal_px, guess) for guess in guesses]
        is_due = self._searched_ns is None or abs(time_ns - self._searched_ns) >= SEARCH_EVERY_NS
        if is_due and max(match.share for match in matches) < FOUND_SHARE:
            self._searched_ns, guess = time_ns, look.outline.search(edges, self.focal_px)
            matches.append(look.outline.match(edges, self.focal_px, guess))
        best = max(matches, key=lambda match: match.share)
        return best if best.share >= FOUND_SHARE else None

    def _has_world_turned(self, edges: Edges, hand: Hand, turn: Array) -> bool:
        if self._steady is None or hand.distance_rad(self._steady[1]) > SAME_POSE_RAD:
            return False
        match = Outline.of(self._steady[0]).match(edges, self.focal_px, turn)
        return match.share >= FOUND_SHARE and _agree(match.turn, turn)

    def _learn(self, time_ns: int, edges: Edges, hand: Hand, found: list[Look]) -> None:
        if hand.opening is None:
            return
        for opening in (None, hand.opening):
            drafts = [
                draft
                for draft in self._drafts
                if draft.look.fits(hand) and (draft.look.opening is None) == (opening is None)
            ]
            if drafts:
                self._vote(drafts[0], time_ns, edges, hand)
            elif not any((look.opening is None) == (opening is None) for look in found):
                outline, angle = Outline.of(edges), float(hand.joints_rad[-1])
                if len(outline) >= MIN_POINTS:
                    look = Look(outline, opening, time_ns, time_ns, (angle, angle))
                    self._drafts.append(_Draft(look, [hand], np.zeros(len(outline), int)))
        # The general draft comes first, since it takes the longest.
        self._drafts.sort(key=lambda draft: (draft.look.opening is not None, -draft.look.seen_ns))
        del self._drafts[MOST_DRAFTS:]

    def _vote(self, draft: _Draft, time_ns: int, edges: Edges, hand: Hand) -> None:
        draft.vote(time_ns, edges, hand)
        if len(draft.look.outline) < MIN_POINTS:
            self._drafts.remove(draft)
        elif len(draft.voters) >= VOTES:
            self._drafts.remove(draft)
            self.looks.append(draft.look)
            if len(self.looks) > MOST_LOOKS:
                self.looks.remove(min(self.looks, key=lambda k: (k.is_empty, k.seen_ns)))

    def _count_lost(self, fitting: list[Look], found: list[Look]) -> None:
        count, since_ns = self._lost
        if any(not count or look.taken_ns <= since_ns for look in found):
            self._lost = 0, max(look.seen_ns for look in self.looks)
        elif any(look.is_empty and look.taken_ns <= since_ns for look in fitting):
            self._lost = count + 1, since_ns

    def _judge(self) -> None:
        """Forget the sightings that the fingers have since ruled out, and weigh the rest."""
        since_ns = {
            each.time_ns: self.steady_until_ns(each.look.seen_ns, each.turn)
            for each in self._sightings
        }
        self._sightings = [
            each for each in self._sightings if since_ns[each.time_ns] < each.time_ns
        ]
        if not self._sightings:
            self.knock = None
            return
        last = self._sightings[-1]
        alike = [each for each in self._sightings if _agree(each.turn, last.turn)]
        turn = np.median([each.turn for each in alike], axis=0)
        began_ns = max(since_ns[each.time_ns] for each in alike)
        self.knock = Knock(turn, began_ns, alike[0].time_ns, _is_sure(alike))


def _is_sure(alike: list[_Sighting]) -> bool:
    """Whether only a knock explains these. Fingers bend where they press, and held things slip."""
    first, last = alike[0], alike[-1]
    if last.time_ns - first.time_ns < LASTING_NS:
        return False
    openings = [each.look.opening or 0 for each in alike]
    is_not_held = any(each.look.is_empty for each in alike) or np.ptp(openings) > OTHER_OPENING
    has_moved_on = max(last.hand.distance_rad(each.hand) for each in alike) > 3 * OTHER_POSE_RAD
    return bool(is_not_held and has_moved_on) or (first.with_the_world and last.with_the_world)


def _agree(a: Array, b: Array) -> bool:
    return _degrees(a - b) < AGREEMENT_DEG + AGREEMENT_SHARE * _degrees(b)


def _degrees(turn: Array) -> float:
    return float(np.degrees(np.linalg.norm(turn)))
