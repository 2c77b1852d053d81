"""Finds videos that did not start together, by the path that the board takes in each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.geometry import apply, rms
from rigd_calib.optics.seed import rough_poses
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import views_of

MOST_OFFSET_S = 10
STEP_S, NEAR_S = 1 / 30, 0.1
SMALL_OFFSET_S = 0.085  # A bundle adjustment allows for less.
LONGEST_GAP = 2.5  # In usual gaps between the frames that were read.
LEAST_MOMENTS = 24
# The share of one camera's motion that the other's leaves unexplained.
MOST_MISFIT = 0.25
CLEARLY_BETTER = 1.5


@dataclass(frozen=True)
class _BoardPath:
    time_s: Array
    points: Array  # Time, three of the board's corners, xyz in the camera's frame.

    @classmethod
    def of(cls, track: CornerTrack) -> Self:
        views = views_of(track, track.time_s)
        corners = track.board.corners_m[[0, track.board.columns - 2, -1]]
        return cls(track.time_s[views.instant], apply(rough_poses(track, views)[:, None], corners))

    def at(self, time_s: Array) -> Array:
        """The board's corners at these times, or NaN where it was out of view."""
        gaps_s = np.diff(self.time_s)
        before = (np.searchsorted(self.time_s, time_s) - 1).clip(0, len(gaps_s) - 1)
        share = (time_s - self.time_s[before]) / gaps_s[before]
        is_near = gaps_s[before] < LONGEST_GAP * np.quantile(gaps_s, 0.8)
        share = np.where(is_near & (share >= 0) & (share <= 1), share, np.nan)[:, None, None]
        return np.asarray((1 - share) * self.points[before] + share * self.points[before + 1])


def offsets_s(tracks: Mapping[str, CornerTrack]) -> dict[str, float]:
    """How much later each moment comes than in the first video, for videos out of step."""
    paths = {
        n: _BoardPath.of(t)
        for n, t in tracks.items()
        if len(t.time_s) > LEAST_MOMENTS and t.is_video
    }
    found = dict.fromkeys(list(paths)[:1], 0.0)
    links: dict[tuple[str, str], tuple[float, float]] = {}
    while len(found) < len(paths):
        newest = list(found)[-1]
        links |= {(newest, n): _match(paths[newest], paths[n]) for n in paths if n not in found}
        known, new = min((link for link in links if link[1] not in found), key=links.__getitem__)
        found[new] = found[known] + links[known, new][1]
    return {name: offset_s for name, offset_s in found.items() if abs(offset_s) > SMALL_OFFSET_S}


def _match(first: _BoardPath, second: _BoardPath) -> tuple[float, float]:
    """The misfit of two paths, and their offset, which is zero unless zero is clearly worse."""
    early, as_given, late = (_misfit(first, second, by_s)[0] for by_s in (-NEAR_S, 0, NEAR_S))
    if as_given < min(early, late, MOST_MISFIT):
        return as_given, 0
    trials_s = np.arange(-MOST_OFFSET_S, MOST_OFFSET_S, STEP_S)
    misfits, moments = np.transpose([_misfit(first, second, trial_s) for trial_s in trials_s])
    # A short stretch of one path may resemble any other.
    misfits[moments < moments.max() / 3] = np.inf
    best = misfits.argmin()
    if misfits[best] < min(MOST_MISFIT, as_given / CLEARLY_BETTER):
        return float(misfits[best]), float(trials_s[best])
    return as_given, 0


def _misfit(first: _BoardPath, second: _BoardPath, offset_s: float) -> tuple[float, int]:
    """The misfit at an offset, after an affine map for the unknown lenses, and its moments."""
    theirs = second.at(first.time_s + offset_s)
    both = ~np.isnan(theirs[:, 0, 0])
    if both.sum() < LEAST_MOMENTS:
        return np.inf, 0
    ours, theirs = first.points[both], theirs[both]
    design = np.column_stack([theirs.reshape(-1, 3), np.ones(theirs.size // 3)])
    left = design @ np.linalg.lstsq(design, ours.reshape(-1, 3))[0] - ours.reshape(-1, 3)
    return rms(left) / (rms(ours - ours.mean(axis=0)) + 1e-9), int(both.sum())
