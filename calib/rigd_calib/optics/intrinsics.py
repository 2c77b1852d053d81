"""Solves one camera's lens from its own views."""

from dataclasses import dataclass, replace

import numpy as np

from rigd_calib import Array
from rigd_calib.errors import PoorSweepError
from rigd_calib.model import LensModel
from rigd_calib.optics.bundle import SIGNIFICANT_SIGMAS, adjust, adjust_robustly, covariances
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import LENS, WARP, ZOOM, Scene
from rigd_calib.optics.seed import seed_scene
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import Views, distinct_views, evenly

LEAST_ZOOM = 0.01
MOST_VIEWS = 80
MIN_VIEWS = 3
MIN_COVERAGE = 0.2
MIN_TILT_DEG = 10
MOST_FOCAL_ERROR_SHARE = 0.15
GRID = (6, 8)  # Rows and columns of the cells in which coverage is counted.
FOCAL_GUESSES = (0.3, 0.5, 0.8, 1.3, 2.5, 5)  # In picture widths.
GUESS_VIEWS = 12
WIDE_FOCAL = 0.75  # In picture widths. A wider lens may be a fisheye.
FISHEYE_GAIN = 0.9  # More tools read pinhole lenses, so a fisheye must fit clearly better.


@dataclass(frozen=True)
class LensTrial:
    views: int
    rms_px: float
    zoom: float  # The focal length's relative change, or zero if it has not clearly changed.


def solve_lens(name: str, track: CornerTrack, model: LensModel | None = None) -> Lens:
    """Solve a lens. With no model given, it is a pinhole unless a fisheye fits clearly better."""
    views = _own_views(name, track)
    _require_spread(name, track, views)
    scene = _fit(name, track, views, model or "pinhole")
    lens = scene.cameras[name].lens
    if model is None and lens.values[0] < WIDE_FOCAL * max(lens.size):
        fisheye = _fit(name, track, views, "fisheye")
        if _mean_error_px(fisheye, name) < FISHEYE_GAIN * _mean_error_px(scene, name):
            scene = fisheye
    _require_tilt(name, scene)
    return scene.cameras[name].lens


def try_lens(name: str, track: CornerTrack, lens: Lens) -> LensTrial:
    """How well a known lens fits this camera's views, whatever its pose."""
    scene = adjust_robustly(_solo_scene(name, track, _own_views(name, track), lens), {}, WARP)
    zoomed = adjust(scene, {name: ZOOM}, WARP)
    zoom = changed_zoom(zoomed, name, lens, covariances(zoomed, {name: ZOOM}, WARP)[name])
    return LensTrial(len(scene.cameras[name].views), scene.rms_px(name), zoom)


def changed_zoom(scene: Scene, name: str, stored: Lens, covariance: Array) -> float:
    """The focal length's relative change, or zero if that is within its floor or uncertainty."""
    zoom = float(scene.cameras[name].lens.values[0] / stored.values[0] - 1)
    error = SIGNIFICANT_SIGMAS * np.sqrt(covariance[ZOOM[0], ZOOM[0]])
    return zoom if abs(zoom) > max(LEAST_ZOOM, error) else 0


def _own_views(name: str, track: CornerTrack) -> Views:
    if not (views := distinct_views(track, MOST_VIEWS)):
        raise PoorSweepError(f"Camera '{name}' never saw the board. Hold it closer, facing it.")
    return views


def _solo_scene(name: str, track: CornerTrack, views: Views, lens: Lens) -> Scene:
    return seed_scene(track.board, {name: views}, {name: lens}, {name: np.eye(4)})


def covered_cells(track: CornerTrack) -> Array:
    pixels = track.pixels[~np.isnan(track.pixels[..., 0])]
    extent = [(0, track.size[1]), (0, track.size[0])]
    return np.asarray(np.histogram2d(pixels[:, 1], pixels[:, 0], GRID, extent)[0] > 0)


def tilt_range_deg(camera_from_board: Array) -> float:
    normals = camera_from_board[:, :3, 2]
    return float(np.degrees(np.arccos(np.clip((normals @ normals.T).min(), -1, 1))))


def _require_spread(name: str, track: CornerTrack, views: Views) -> None:
    if len(views) < MIN_VIEWS:
        raise PoorSweepError(
            f"Camera '{name}' saw the board in only {len(views)} of the {MIN_VIEWS} different "
            "poses that a lens needs at the least. Show it twenty or more."
        )
    if (coverage := covered_cells(track).mean()) < MIN_COVERAGE:
        raise PoorSweepError(
            f"The board covered only {coverage:.0%} of the picture of camera '{name}'. "
            "Hold it closer, and take it to the picture's edges and corners."
        )


def _require_tilt(name: str, scene: Scene) -> None:
    """Refuse a board that always faced the camera, which leaves the focal length open."""
    focal_px = scene.cameras[name].lens.values[0]
    error = np.sqrt(covariances(scene, {name: LENS}, WARP)[name][LENS[0], LENS[0]]) / focal_px
    tilt_deg = tilt_range_deg(np.concatenate([scene.boards, [np.eye(4)]]))
    if tilt_deg < MIN_TILT_DEG or not error < MOST_FOCAL_ERROR_SHARE:
        raise PoorSweepError(
            f"Camera '{name}' saw too little rotation of the board to find its focal length. "
            "Tilt the board about 30° to each side, and up and down."
        )


def _fit(name: str, track: CornerTrack, views: Views, model: LensModel) -> Scene:
    few = views.rows(evenly(len(views), GUESS_VIEWS))
    few = replace(few, instant=np.arange(len(few)))
    lenses = [Lens.ideal(model, track.size, focal * max(track.size)) for focal in FOCAL_GUESSES]
    guesses = [adjust(_solo_scene(name, track, few, lens), {}) for lens in lenses]
    scene = min(guesses, key=lambda guess: _mean_error_px(guess, name))
    scene = adjust(scene.reweighted(), {name: (*ZOOM, LENS[4])})
    # Seeding again with the better lens mends views whose tilt was first taken the wrong way.
    scene = _solo_scene(name, track, views, scene.cameras[name].lens)
    lens = adjust(scene.reweighted(), {name: LENS}).cameras[name].lens
    return adjust_robustly(_solo_scene(name, track, views, lens), {name: LENS}, WARP)


def _mean_error_px(scene: Scene, name: str) -> float:
    errors = scene.errors_px(name)[scene.cameras[name].views.seen]
    return float(np.minimum(errors, np.quantile(errors, 0.98)).mean())
