"""The starting points of a camera's model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, CameraModel, Lens
from rigd.timing.rig.start.misfit import PLACE_TERMS
from rigd.timing.rig.start.problem import SKEW, Problem
from rigd.timing.rig.start.sample import Sample, draw_sample
from rigd.timing.rig.start.search import search
from rigd.timing.smoothing import Floats

USUAL_FOCAL = 0.8  # In widths of the picture: a view of 64 degrees.
MIN_PIECES = 16  # Fewer can be fitted by chance.
MIN_MOTION = 0.01  # In radians or metres. An arm that moves less during a piece did not cause it.
TOLERANCE = 0.1  # Of a piece's travel, when starts are compared.
MIN_SHARE, CONVINCING_SHARE = 0.1, 0.35  # Of the pieces, explained.
RIVAL_SHARE = 0.8  # Of what the best start explains.
MAX_STARTS = 3
MIN_GAIN = 0.05  # The share of the pieces that one more arm must explain.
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

    def gain_over(self, other: Self) -> float:
        return float((self.explained - other.explained).clip(0).mean())


def find_starts(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    lens: Lens | None = None,
) -> Iterator[CameraModel]:
    """A few rough models of the camera, best first. There may be none.

    `wrist_of` only says what to try first. Other mounts are searched if that one does not convince,
    or when more starts are asked for.
    """
    sample = draw_sample(footages, arms)
    if sample is None or len(sample) < MIN_PIECES:
        return
    width, height = size = footages[0].size
    usual = Lens(
        size=size, focal_px=USUAL_FOCAL * width, centre_px=(width / 2 - 0.5, height / 2 - 0.5)
    )
    if lens:
        sample = _undistorted(sample, lens)
    fixed = [
        Problem(name, arms[name], None, path, lens or usual, lens is not None)
        for name, path in sample.paths.items()
    ]
    mounts = [None, *sample.paths]
    starts: list[_Start] = []
    for mount in sorted(mounts, key=lambda mount: mount != wrist_of):
        if mount is None:
            starts += _fixed_starts(fixed, sample)
        else:
            starts += _wrist_starts(fixed[mounts.index(mount) - 1], sample)
        starts.sort(key=lambda start: -start.share)
        if starts and starts[0].share >= CONVINCING_SHARE:
            break
    for start in starts[:MAX_STARTS]:
        if start.share >= max(MIN_SHARE, RIVAL_SHARE * starts[0].share):
            yield start.camera


def _wrist_starts(problem: Problem, sample: Sample) -> list[_Start]:
    """A bracket holds the camera on the last link, or on the one before the hand's roll."""
    links = max(1, len(problem.arm.readings))
    carriers = range(links)[:-3:-1]
    return [start for link in carriers for start in _starts(replace(problem, carrier=link), sample)]


def _fixed_starts(problems: Sequence[Problem], sample: Sample) -> list[_Start]:
    """Each arm by itself. The best is then joined by the others, found in what it leaves."""
    starts = [start for problem in problems for start in _followers(problem, sample)]
    if not starts:
        return []
    best = max(starts, key=lambda start: start.share)
    starts = [start for start in starts if start is not best]
    for problem in problems:
        if problem.name in best.camera.arms:
            continue
        problem = replace(problem, lens=best.camera.lens, is_lens_known=True)
        for other in _followers(problem, sample, best.explained < 0.5)[:1]:
            both = np.maximum(best.explained, other.explained)
            if other.gain_over(best) >= MIN_GAIN:
                views = best.camera.arms | other.camera.arms
                best = _Start(CameraModel(lens=best.camera.lens, arms=views), both, best.skew_s)
    return [best, *starts]


def _followers(problem: Problem, sample: Sample, among: Mask = True) -> list[_Start]:
    """Starts for an arm before a fixed camera. Its leader looks the same, but moves earlier."""
    starts = _starts(problem, sample, among)
    if not starts or (sample.is_timed and starts[0].skew_s > -MIN_LAG_S):
        return starts
    first = starts[0]
    later = [
        start
        for start in _starts(problem, sample, among & (first.explained < 0.5))
        if start.skew_s > first.skew_s + MIN_LAG_S
        and start.gain_over(first) >= max(MIN_GAIN, FOLLOWER_SHARE * first.share)
    ]
    return later or starts


def _starts(problem: Problem, sample: Sample, among: Mask = True) -> list[_Start]:
    moved = np.ptp(problem.path.at(sample.time_s), axis=1).max(axis=1) > MIN_MOTION
    own = sample.only(moved & among)
    if len(own) < MIN_PIECES:
        return []
    guesses = search(problem, own)
    fits = 1 / (
        1
        + (problem.misfits(sample, guesses, TOLERANCE)[0][..., PLACE_TERMS:] ** 2).sum(axis=2) ** 2
    )
    return [
        _Start(
            CameraModel(
                lens=problem.lens.model_copy(update={"focal_px": float(focal_px)}),
                arms={problem.name: problem.view(guess)},
            ),
            fit,
            guess[SKEW],
        )
        for guess, focal_px, fit in zip(guesses, problem.focals_px(guesses), fits, strict=True)
    ]


def _undistorted(sample: Sample, lens: Lens) -> Sample:
    (x, y), focal = lens.centre_px, lens.focal_px
    matrix = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    terms = np.array([*lens.distortion, 0, 0])
    xy = cv2.undistortPoints(sample.xy.reshape(-1, 1, 2), matrix, terms, P=matrix)
    return replace(sample, xy=np.reshape(xy, sample.xy.shape))
