"""First guesses for a bundle adjustment: the poses, and large delays between cameras."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rigd_calib import Array
from rigd_calib.board import Board
from rigd_calib.geometry import apply, from_step, inverse
from rigd_calib.optics.bundle import adjust
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import POSE, TIMING, Scene, SceneCamera
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import Views, choose_instants, views_at

MIN_LINK_VIEWS = 3
SMALL_DELAY_S = 0.012
INSTANTS_A_CAMERA = 10
ROUNDS = 2
STEPS = 4


def seed_scene(
    board: Board, views: Mapping[str, Views], lenses: Mapping[str, Lens], poses: Mapping[str, Array]
) -> Scene:
    """A first scene. Cameras that `poses` lacks are placed through views that they share."""
    own = {name: _own_poses(board, lenses[name], found) for name, found in views.items()}
    placed = {name: pose for name, pose in poses.items() if name in views}
    while len(placed) < len(views):
        links = [(known, new) for known in placed for new in views if new not in placed]
        known, new = max(links, key=lambda link: _shared(views, *link))
        _, mine, theirs = np.intersect1d(
            views[known].instant, views[new].instant, return_indices=True
        )
        placed[new] = placed[known] @ _most_agreed(board, own[known][mine], own[new][theirs])
    cameras = {
        name: SceneCamera(lenses[name], placed[name], found) for name, found in views.items()
    }
    count = 1 + max(found.instant.max() for found in views.values())
    return _with_best_boards(Scene(board, cameras, np.tile(np.eye(4), (count, 1, 1))), own)


def groups(views: Mapping[str, Views]) -> list[list[str]]:
    """The sets of cameras that shared views tie together, largest first."""
    found: list[list[str]] = []
    for name in views:
        tied = [g for g in found if any(_shared(views, name, n) >= MIN_LINK_VIEWS for n in g)]
        members = {name}.union(*tied)
        found = [g for g in found if g not in tied] + [[n for n in views if n in members]]
    return sorted(found, key=len, reverse=True)


def _shared(views: Mapping[str, Views], first: str, second: str) -> int:
    return len(np.intersect1d(views[first].instant, views[second].instant))


def _own_poses(board: Board, lens: Lens, views: Views) -> Array:
    corners, rows = board.corners_m, zip(views.ids, views.pixels, views.seen, strict=True)
    return from_step(np.array([lens.locate(corners[i[seen]], xy[seen]) for i, xy, seen in rows]))


def rough_poses(track: CornerTrack, views: Views) -> Array:
    """The board's poses through a typical lens, which is enough to tell how it moved."""
    return _own_poses(track.board, Lens.ideal("pinhole", track.size, max(track.size)), views)


def _most_agreed(board: Board, first_from_board: Array, second_from_board: Array) -> Array:
    """Of each view's `first_from_second`, the one that suits the other views best."""
    candidates = first_from_board @ inverse(second_from_board)
    ends = board.corners_m[[0, -1]]
    predicted = apply((candidates[:, None] @ second_from_board)[:, :, None], ends)
    misses = np.linalg.norm(predicted - apply(first_from_board[:, None], ends), axis=-1)
    # A view always suits itself, which among very few views would decide the median.
    best: Array = candidates[np.quantile(misses.sum(axis=2), 0.6, axis=1, method="higher").argmin()]
    return best


def _with_best_boards(scene: Scene, own: Mapping[str, Array]) -> Scene:
    """The scene with each board pose from the camera whose estimate suits all best.

    A small or distant board's tilt is ambiguous in one view.
    """
    best, least = scene.boards.copy(), np.full(len(scene.boards), np.inf)
    for proposer, camera in scene.cameras.items():
        boards = best.copy()
        boards[camera.views.instant] = camera.pose @ own[proposer]
        trial, misfit = replace(scene, boards=boards), np.zeros(len(boards))
        for name, other in scene.cameras.items():
            misfit[other.views.instant] += np.log1p(np.median(trial.errors_px(name), axis=1))
        better = camera.views.instant[(misfit < least)[camera.views.instant]]
        best[better], least[better] = boards[better], misfit[better]
    return replace(scene, boards=best)


def without_delays(
    tracks: Mapping[str, CornerTrack], lenses: Mapping[str, Lens]
) -> dict[str, CornerTrack]:
    """The tracks of fixed cameras, shifted in time to agree on where a moving board was."""
    tracks = dict(tracks)
    for _ in range(ROUNDS):
        delays_s = _delays_s(tracks, lenses)
        if np.ptp([0, *delays_s.values()]) < SMALL_DELAY_S:
            break
        for name, delay_s in delays_s.items():
            tracks[name] = replace(tracks[name], time_s=tracks[name].time_s - delay_s)
    return tracks


def _delays_s(tracks: Mapping[str, CornerTrack], lenses: Mapping[str, Lens]) -> dict[str, float]:
    views = views_at(tracks, choose_instants(tracks, INSTANTS_A_CAMERA * len(tracks), 2))
    if not any(found.lateness.any() for found in views.values()):
        return {}
    first, *others = tied = groups(views)[0]
    board = tracks[first].board
    scene = seed_scene(board, {name: views[name] for name in tied}, lenses, {first: np.eye(4)})
    free = {first: TIMING[:1], **dict.fromkeys(others, POSE + TIMING[:1])}
    for _ in range(ROUNDS):
        scene = adjust(scene.reweighted(), free, most_steps=STEPS)
    return {name: -float(camera.timing_s[0]) for name, camera in scene.cameras.items()}
