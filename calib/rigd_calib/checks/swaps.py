"""Finds cameras whose pictures arrive under each other's names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.loop import BASE, fit
from rigd_calib.arms.sightings import Observers, loop_of, with_readings
from rigd_calib.checks.through_arm import MIN_POSES, with_guess
from rigd_calib.model import Calibration
from rigd_calib.optics.bundle import adjust
from rigd_calib.optics.scene import TIMING
from rigd_calib.optics.seed import seed_scene
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import choose_instants, evenly, shared_counts, views_at
from rigd_calib.report import Limits
from rigd_calib.sweep import Sweep

INSTANTS = 12
FRAMES = 40
MOST_FOR_CYCLES = 4  # With more cameras, only pairs are tried.
SWAP_MISFIT_RATIO = 4  # In multiples of the limits.
CLEARLY_BETTER = 5


def find_swap(
    calibration: Calibration, sweep: Sweep, tracks: Mapping[str, CornerTrack], limits: Limits
) -> dict[str, str]:
    """For each misnamed camera, the name under which its pictures now arrive."""
    names = [name for name in calibration.cameras if name in tracks]
    by_serial = {sweep.cameras[name].serial: name for name in names}
    arrives = {
        name: by_serial[camera.serial]
        for name, camera in calibration.cameras.items()
        if camera.serial and by_serial.get(camera.serial, name) != name
    }
    if arrives:
        return arrives
    shared = choose_instants({name: tracks[name] for name in names}, INSTANTS, min_cameras=2)

    def misfit(order: Mapping[str, str]) -> float:
        renamed = {name: tracks[order.get(name, name)] for name in names}
        if any(renamed[name].size != calibration.cameras[name].size for name in names):
            return np.inf
        observers = Observers.of(calibration.parsed_board(), renamed, calibration.cameras)
        pixels = _fixed_misfits(observers, shared) / limits.reprojection_px
        if pixels.max(initial=0) > SWAP_MISFIT_RATIO:
            return float(pixels.max())
        misfits = [*pixels, *(_arm_misfits(calibration, sweep, observers) / limits.arm_mm)]
        return float(max(misfits, default=np.inf))

    if (as_named := misfit({})) < SWAP_MISFIT_RATIO:
        return {}
    fits = min(SWAP_MISFIT_RATIO, as_named / CLEARLY_BETTER)
    return next((order for order in _orders(names) if misfit(order) < fits), {})


def _orders(names: Sequence[str]) -> Iterator[dict[str, str]]:
    for first, second in combinations(names, 2):
        yield {first: second, second: first}
    for a, b, c in combinations(names if len(names) <= MOST_FOR_CYCLES else (), 3):
        yield {a: b, b: c, c: a}
        yield {a: c, b: a, c: b}


def _fixed_misfits(observers: Observers, time_s: Array) -> Array:
    views = views_at({name: observers.tracks[name] for name in observers.fixed}, time_s)
    if len(observers.fixed) < 2:
        return np.zeros(0)
    if not any(shared_counts(views, views).values()):
        return np.array([np.inf])
    scene = seed_scene(observers.board, views, observers.lenses, observers.fixed)
    scene = adjust(scene, dict.fromkeys(views, TIMING[:1]), most_steps=3)
    return np.array([np.quantile(scene.errors_px(name), 0.75) for name in views])


def _arm_misfits(calibration: Calibration, sweep: Sweep, observers: Observers) -> Array:
    misfits = []
    for name, camera in calibration.cameras.items():
        arm = calibration.arms.get(camera.arm or "")
        if not (camera.arm and arm and (track := sweep.track_of(camera.arm, arm))):
            continue
        arm, own = with_readings(arm, track), observers.tracks[name]
        fewer = {**observers.tracks, name: own.rows(evenly(len(own.time_s), FRAMES))}
        seen = replace(observers, tracks=fewer).sightings(arm, track, name)
        loop = loop_of(arm, camera.flange_from_camera)
        if len(seen) >= MIN_POSES:
            loop = loop if observers.fixed else fit(with_guess(loop, seen, "base"), seen, BASE)
            misfits.append(1000 * np.median(loop.misses_m(seen)))
    return np.array(misfits)
