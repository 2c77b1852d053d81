"""Watches a wrist camera by the fingers in its view. It does no I/O and reads no clock."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.looks import MIN_POINTS, OTHER_OPENING, SAME_POSE_RAD, Hand, Look, LookLearner
from rigd_calib.outline import Edges, Match, Outline

KNOCK_DEG = 1.1  # Between 0.5 and 2 by a like factor, which allows for a guessed focal length.
IN_PLACE_DEG = 0.75
FOCAL_WIDTHS = 0.75  # The guess.
VISIBLE_PX = 0.8  # A turn that moves an outline less is beyond what it can tell.
SMALLEST_PX = 16
MOST_LOOKS = 48
FOUND_SHARE, CLEAR_SHARE = 0.6, 0.85  # Ribbed fingers can match the first at a wrong place.
MOST_STAYED = 0.25  # Of the points that moved. A held thing may slip, and the fingers then stay.
AGREEMENT_DEG, AGREEMENT_SHARE = 0.4, 0.15
SETTLED_SHARE = 0.6  # Of the sightings, that must agree. A loose camera swings.
MOVED_ON_RAD = 0.2  # Fingers would not stay bent alike over so much motion.
LASTING_NS = 2_000_000_000
# A real mount can give by over a degree as the arm moves, and spring back.
WOBBLE_DEG, WOBBLE_NS = 1.7, 8_000_000_000
SEARCH_EVERY_NS = 1_400_000_000
MOST_SIGHTINGS = 80
LOST_PICTURES = 60


@dataclass(frozen=True, eq=False)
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
    _learner: LookLearner = field(default_factory=LookLearner)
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
        if (self.knock and self.knock.is_sure) or self.size.min() < SMALLEST_PX:
            return
        self.focal_px = focal_px or self.focal_px
        edges = Edges(grey)
        fitting = sorted((k for k in self.looks if k.is_near(hand)), key=lambda k: k.taken_ns)
        found: list[Look] = []
        for is_general in (True, False):
            looks = [look for look in fitting if look.is_general == is_general]
            # The oldest can vouch for the longest time, and the last seen is the likeliest.
            likeliest = sorted(looks, key=lambda look: look.seen_ns)[-1:]
            looks = list(dict.fromkeys(looks[:1] + likeliest))
            found += islice((k for k in looks if self._find(time_ns, edges, hand, k)), 1)
        self.looks += self._learner.feed(time_ns, edges, hand, found)
        while len(self.looks) > MOST_LOOKS:
            self.looks.remove(min(self.looks, key=lambda look: (look.is_empty, look.seen_ns)))
        self._count_lost(fitting, found)
        self._judge()

    @property
    def lost_since_ns(self) -> int | None:
        """Since when the fingers have been missing, if that is long. A hard knock loses them."""
        return self._lost[1] if self._lost[0] >= LOST_PICTURES else None

    def steady_until_ns(self, since_ns: int, turn: Array | None = None) -> int:
        """From a moment on, until when looks were seen in place that would show such a turn."""
        for look in sorted(self.looks, key=lambda look: look.taken_ns):
            is_witness = look.taken_ns <= since_ns < look.seen_ns
            if is_witness and (turn is None or self._would_show(look, turn)):
                since_ns = look.seen_ns
        return since_ns

    def forget_unseen(self, since_ns: int) -> None:
        """Forget the looks that no sighting ties to that moment or later, and all that was lost."""
        self.looks = [k for k in self.looks if self.steady_until_ns(k.seen_ns) >= since_ns]
        self._lost = 0, since_ns

    def _would_show(self, look: Look, turn: Array) -> bool:
        return look.outline.visible_px(turn, self.size, self.focal_px) >= VISIBLE_PX

    def _find(self, time_ns: int, edges: Edges, hand: Hand, look: Look) -> bool:
        """Look for a look, and note where it is."""
        match, is_clear = self._match(time_ns, edges, look)
        if match.share < FOUND_SHARE:
            return False
        # Where only one finger moves, half of their parting looks like a turn.
        size_deg = _degrees(match.turn) - np.degrees(match.parted_px / self.focal_px)
        if size_deg < KNOCK_DEG or not self._would_show(look, match.turn):
            if is_clear and _degrees(match.turn) < IN_PLACE_DEG:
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

    def _match(self, time_ns: int, edges: Edges, look: Look) -> tuple[Match, bool]:
        """The look's best match, and whether no better one is likely elsewhere."""
        guesses = [np.zeros(3), *(each.turn for each in self._sightings[-1:])]
        matches = [look.outline.match(edges, self.focal_px, guess) for guess in guesses]
        is_clear = max(match.share for match in matches) >= CLEAR_SHARE
        is_due = self._searched_ns is None or abs(time_ns - self._searched_ns) >= SEARCH_EVERY_NS
        if is_due and not is_clear:
            self._searched_ns, guess = time_ns, look.outline.search(edges, self.focal_px)
            matches.append(look.outline.match(edges, self.focal_px, guess))
        return max(matches, key=lambda match: match.share), is_clear or is_due

    def _has_world_turned(self, edges: Edges, hand: Hand, turn: Array) -> bool:
        if self._steady is None or hand.distance_rad(self._steady[1]) > SAME_POSE_RAD:
            return False
        if len(scene := Outline.of(self._steady[0])) < MIN_POINTS:
            return False
        match = scene.match(edges, self.focal_px, turn)
        return match.share >= FOUND_SHARE and _agree(match.turn, turn)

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
        self.knock, last = None, self._sightings[-1:]
        alike = [each for each in self._sightings if _agree(each.turn, last[0].turn)]
        if len(alike) > 1 and not _may_be_held(alike):
            turn = np.median([each.turn for each in alike], axis=0)
            began_ns = max(since_ns[each.time_ns] for each in alike)
            since = self._sightings[self._sightings.index(alike[0]) :]
            is_settled = len(alike) >= SETTLED_SHARE * len(since)
            self.knock = Knock(turn, began_ns, alike[0].time_ns, is_settled and _is_sure(alike))


def _may_be_held(alike: list[_Sighting]) -> bool:
    """Whether what moved may be only a thing that slipped in the grip."""
    if any(each.look.is_empty or each.with_the_world for each in alike):
        return False
    return bool(np.ptp([each.look.opening or 0 for each in alike]) < OTHER_OPENING)


def _is_sure(alike: list[_Sighting]) -> bool:
    """Whether it has lasted, and is not the fingers bending where they press."""
    first, last = alike[0], alike[-1]
    has_moved_on = max(last.hand.distance_rad(each.hand) for each in alike) > MOVED_ON_RAD
    needed_ns = LASTING_NS if _degrees(last.turn) >= WOBBLE_DEG else WOBBLE_NS
    has_lasted = last.time_ns - first.time_ns >= needed_ns
    return has_lasted and (has_moved_on or (first.with_the_world and last.with_the_world))


def _agree(a: Array, b: Array) -> bool:
    return _degrees(a - b) < AGREEMENT_DEG + AGREEMENT_SHARE * _degrees(b)


def _degrees(turn: Array) -> float:
    return float(np.degrees(np.linalg.norm(turn)))
