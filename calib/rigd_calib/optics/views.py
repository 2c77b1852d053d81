"""Chooses the instants of a sweep that are worth fitting, and each camera's view of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.optics.tracks import CornerTrack, SampledCorners, mean_length

MAX_ERROR_WIDTHS = 1 / 1000  # Of the picture's width, as is the next.
DISTINCT_WIDTHS = 1 / 50
STAMP_ERROR_S = 0.002  # Makes the slower of two like moments the better one.


@dataclass(frozen=True)
class Views:
    """One camera's views, a row each, padded to the same number of corners with zero weights."""

    instant: Array
    ids: Array
    pixels: Array
    weight: Array  # One over the corner's likely error in pixels.
    lateness: Array  # How the corners move with each of the camera's timing terms.

    def __len__(self) -> int:
        return len(self.instant)

    def rows(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, part.name)[chosen] for part in fields(self)))

    @property
    def seen(self) -> Array:
        return self.weight > 0


def views_at(tracks: Mapping[str, CornerTrack], time_s: Array) -> dict[str, Views]:
    """The views of the cameras that have any at these times."""
    views = {name: views_of(track, time_s) for name, track in tracks.items()}
    return {name: found for name, found in views.items() if len(found)}


def distinct_views(track: CornerTrack, most: int) -> Views:
    """One camera's views of different poses of the board."""
    return views_of(track, choose_instants({"": track}, most))


def choose_instants(tracks: Mapping[str, CornerTrack], most: int, min_cameras: int = 1) -> Array:
    """Times at which the board's poses differ, so that a pause does not count as many views."""
    time_s = np.unique(np.concatenate([[], *(track.time_s for track in tracks.values())]))
    if not len(time_s):
        return time_s
    samples = [(track, track.at(time_s)) for track in tracks.values()]
    sees = np.stack([_usable(*pair) for pair in samples], axis=1)
    error = np.where(sees, np.stack([_error_px(*pair) for pair in samples], axis=1), 0).sum(axis=1)
    outlines = np.stack([_outline(track, sampled.pixels) for track, sampled in samples], axis=1)

    waiting = sees.sum(axis=1) >= min_cameras
    chosen = []
    for best in np.lexsort((error, -sees.sum(axis=1))):
        if waiting[best]:
            chosen.append(best)
            alike = (np.abs(outlines - outlines[best]).max(axis=2) < DISTINCT_WIDTHS) & sees[best]
            waiting &= (sees & ~alike).any(axis=1)
    kept = np.sort(np.array(chosen, int))
    return np.asarray(time_s[kept[_thin(sees[kept], most)]])


def _outline(track: CornerTrack, pixels: Array) -> Array:
    """Where the board's four outer corners roughly are, in picture widths, for each row."""
    grid = np.column_stack([track.board.corners_m[:, :2], np.ones(pixels.shape[1])])
    design = ~np.isnan(pixels[..., :1]) * grid
    across = design.transpose(0, 2, 1)
    affine = np.linalg.solve(across @ design + 1e-12 * np.eye(3), across @ np.nan_to_num(pixels))
    outer = grid[[0, track.board.columns - 2, 1 - track.board.columns, -1]]
    return np.asarray((outer @ affine).reshape(len(pixels), 8) / track.size[0])


def shared_counts(views: Mapping[str, Views], names: Iterable[str]) -> dict[str, int]:
    """How many of each camera's views another camera has too."""
    cameras = np.bincount(np.concatenate([np.zeros(0, int), *(v.instant for v in views.values())]))
    return {n: int((cameras[views[n].instant] > 1).sum()) if n in views else 0 for n in names}


def evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _thin(sees: Array, most: int) -> Array:
    """Keep about `most` instants, shared among the sets of cameras: a rare set may be a link."""
    _, group, sizes = np.unique(sees, axis=0, return_inverse=True, return_counts=True)
    kept: list[int] = []
    for done, index in enumerate(np.argsort(sizes)):
        members = np.flatnonzero(group == index)
        kept.extend(
            members[evenly(len(members), max(1, (most - len(kept)) // (len(sizes) - done)))]
        )
    return np.sort(np.array(kept, int))


def _usable(track: CornerTrack, sampled: SampledCorners) -> Array:
    return sampled.error_px < MAX_ERROR_WIDTHS * track.size[0]


def _error_px(track: CornerTrack, sampled: SampledCorners) -> Array:
    speed = mean_length(sampled.velocity)
    unknown_px = MAX_ERROR_WIDTHS * track.size[0] * 10
    return sampled.error_px + np.where(speed > 0, STAMP_ERROR_S * speed, unknown_px)


def views_of(track: CornerTrack, time_s: Array) -> Views:
    sampled = track.at(time_s)
    instant = np.flatnonzero(_usable(track, sampled))
    unseen = np.isnan(sampled.pixels[instant, :, 0])
    ids = np.argsort(unseen, axis=1, kind="stable")[:, : (~unseen).sum(axis=1).max(initial=0)]
    seen = ~np.take_along_axis(unseen, ids, axis=1)
    ids = np.where(seen, ids, ids[:, :1])
    pixels, velocity = (a[instant[:, None], ids] for a in (sampled.pixels, sampled.velocity))
    # A camera's stamps may be off by a constant, by a drift, and by its rolling shutter.
    span = time_s[instant[[0, -1]]] if len(instant) else (0, 1)
    progress = np.interp(time_s[instant], span, (-0.5, 0.5))[:, None]
    terms = np.stack(np.broadcast_arrays(1.0, progress, pixels[..., 1] / track.size[1] - 0.5), -1)
    return Views(instant, ids, pixels, seen.astype(float), velocity[..., None] * terms[:, :, None])
