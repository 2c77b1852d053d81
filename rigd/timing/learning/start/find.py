"""The starting points of a camera's model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.start.joints import with_found_joints
from rigd.timing.learning.start.misfit import PLACE_TERMS
from rigd.timing.learning.start.problem import SKEW, Problem
from rigd.timing.learning.start.sample import Sample, draw_sample
from rigd.timing.learning.start.search import search
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, CameraModel, Lens
from rigd.timing.smoothing import Floats

USUAL_FOCAL = 0.8  # In lengths of the picture's longer side: a view of 64 degrees.
MIN_PIECES = 16  # Fewer can be fitted by chance.
TOLERANCE = 0.1  # Of a piece's travel, when starts are compared.
# The shares of the pieces that a start must explain, that one more arm must add, and that end the
# search. Chance explains up to 0.05, and a start that is right seldom under 0.15.
MIN_SHARE, MIN_GAIN, CONVINCING_SHARE = 0.07, 0.05, 0.25
RIVAL_SHARE = 0.8  # Of what the best start explains.
MAX_STARTS = 3  # Each costs the fit some rounds.
# A follower trails its leader by this much at least, and explains this share of what that does.
MIN_LAG_S, FOLLOWER_SHARE = 0.025, 0.25

Mask = NDArray[np.bool_] | bool


@dataclass(frozen=True)
class _Start:
    camera: CameraModel
    explained: Floats  # For each piece, from 0 to 1.
    skew_s: float  # Beyond the one that the footage gave.

    @property
    def share(self) -> float:
        return float(self.explained.mean())

    @property
    def left(self) -> Mask:
        return self.explained < 0.5

    def gain_over(self, other: Self) -> float:
        return float((self.explained - other.explained).clip(0).mean())


def find_starts(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    lens: Lens | None = None,
) -> Iterator[CameraModel]:
    """A few rough models of the camera, best first. There may be none.

    `wrist_of` only says which mount to try first. The others follow until one convinces.
    """
    sample = draw_sample(footages, arms, lens)
    if sample is None:
        return
    fixed = [
        Problem(name, arms[name], None, path, lens or _usual(footages[0].size), lens is not None)
        for name, path in sample.paths.items()
        if sample.moving(name).sum() >= MIN_PIECES
    ]
    mounts = {None: fixed} | {problem.name: _carried(problem) for problem in fixed}
    starts: list[_Start] = []
    for rank, mount in enumerate(sorted(mounts, key=lambda mount: mount != wrist_of)):
        # Finding joints takes seconds, so it is done only for the likely mount.
        problems = [
            problem
            if rank or problem.arm.is_zeroed
            else with_found_joints(problem, sample.only(sample.moving(problem.name)))
            for problem in mounts[mount]
        ]
        if mount is None:
            starts += _fixed_starts(problems, sample)
        else:
            starts += [start for problem in problems for start in _starts(problem, sample)]
        starts.sort(key=lambda start: -start.share)
        if starts and starts[0].share >= CONVINCING_SHARE:
            break
    for start in starts[:MAX_STARTS]:
        if start.share >= max(MIN_SHARE, RIVAL_SHARE * starts[0].share):
            yield start.camera


def _usual(size: tuple[int, int]) -> Lens:
    width, height = size
    centre_px = (width - 1) / 2, (height - 1) / 2
    return Lens(size=size, focal_px=USUAL_FOCAL * max(size), centre_px=centre_px)


def _carried(problem: Problem) -> list[Problem]:
    """A bracket holds a camera on the last link, or on the one before the hand's roll."""
    links = range(max(1, len(problem.arm.readings)))
    return [replace(problem, carrier=link) for link in links[:-3:-1]]


def _fixed_starts(problems: Sequence[Problem], sample: Sample) -> list[_Start]:
    """Each arm by itself. The best is then joined by the others, found in what it leaves."""
    starts = [start for problem in problems for start in _followers(problem, sample)]
    if not starts:
        return []
    best, *rivals = sorted(starts, key=lambda start: -start.share)
    lens = best.camera.lens
    for problem in problems:
        if problem.name not in best.camera.arms:
            others = _followers(replace(problem, lens=lens, is_lens_known=True), sample, best.left)
            if others and others[0].gain_over(best) >= MIN_GAIN:
                camera = CameraModel(lens=lens, arms=best.camera.arms | others[0].camera.arms)
                best = _Start(camera, np.maximum(best.explained, others[0].explained), best.skew_s)
    return [best, *rivals]


def _followers(problem: Problem, sample: Sample, among: Mask = True) -> list[_Start]:
    """Starts for an arm before a fixed camera. Its leader looks the same, but moves earlier."""
    starts = _starts(problem, sample, among)
    if not starts or (sample.is_timed and starts[0].skew_s > -MIN_LAG_S):
        return starts
    first = starts[0]
    later = [
        start
        for start in _starts(problem, sample, among & first.left)
        if start.skew_s > first.skew_s + MIN_LAG_S
        and start.gain_over(first) >= max(MIN_GAIN, FOLLOWER_SHARE * first.share)
    ]
    return later or starts


def _starts(problem: Problem, sample: Sample, among: Mask = True) -> list[_Start]:
    """Starts that are sought `among` some pieces, and then scored on all."""
    own = sample.only(sample.moving(problem.name) & among)
    if len(own) < MIN_PIECES:
        return []
    guesses = search(problem, own)
    residuals = problem.misfits(sample, guesses, TOLERANCE)[0][..., PLACE_TERMS:]
    explained = 1 / (1 + np.linalg.norm(residuals, axis=2) ** 4)
    return [
        _Start(problem.camera(guess), each, guess[SKEW])
        for guess, each in zip(guesses, explained, strict=True)
    ]
