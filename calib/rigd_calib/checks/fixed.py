"""Checks fixed cameras against each other, by freeing their poses in turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.sightings import Observers
from rigd_calib.checks import messages
from rigd_calib.geometry import angle_deg, distance_mm, inverse, rms, rotation_vector
from rigd_calib.optics.bundle import (
    SIGNIFICANT_SIGMAS,
    Free,
    adjust,
    adjust_robustly,
    cost,
    covariances,
)
from rigd_calib.optics.intrinsics import changed_zoom
from rigd_calib.optics.scene import LENS, POSE, SCALE, TIMING, WARP, ZOOM, Scene
from rigd_calib.optics.seed import seed_scene
from rigd_calib.optics.views import Views
from rigd_calib.report import Finding, Limits

USUAL_DISTANCE_M = 0.8
UNDECIDED_FLOORS = 8  # A sweep that could miss a motion of this many floors decides nothing.
OWN_FIT_MARGIN = 1.5
# Ratios between the misfits that two explanations leave.
RIVAL_RATIO = 3
DOMINANT_RATIO = 20
LEAST_SCALE = 0.003
NOISE_GAIN = 2  # For each freed parameter: once from the solve's noise, once from the check's.

Freed = frozenset[str]


@dataclass(frozen=True)
class _Motion:
    mm: float
    deg: float
    significant: bool
    undecided: bool


class FixedCheck:
    """Finds which of two or more fixed cameras moved, where shared views tie them together."""

    def __init__(self, observers: Observers, views: Mapping[str, Views], limits: Limits) -> None:
        lenses, stored = observers.lenses, observers.fixed
        self._names, self._stored, self._limits = list(views), stored, limits
        first = self._names[0]
        free = {name: TIMING + (POSE if name != first else ()) for name in views}
        scene = seed_scene(observers.board, views, lenses, {first: stored[first]})
        scene = adjust_robustly(scene, free, WARP)
        zooming = {name: own + ZOOM for name, own in free.items()}
        zoomed = adjust_robustly(scene, zooming, WARP)
        spreads = covariances(zoomed, zooming, WARP)
        self._inflation = _inflation(zoomed, free)
        self._zooms = {
            n: changed_zoom(zoomed, n, lenses[n], self._inflation * spreads[n]) for n in views
        }
        self._refocused = frozenset(name for name, zoom in self._zooms.items() if zoom)
        self._lenses = lenses
        if self._refocused:
            scene = adjust_robustly(scene, self._free(frozenset(views) - {first}), WARP)
        # With every pose free, what remains is noise. It weights all the other fits alike.
        self._loose = scene
        self._fits: dict[Freed, Scene] = {}

    def findings(self, known: Iterable[str] = ()) -> dict[str, Finding]:
        """Each camera's finding. `known` are cameras that other evidence shows to have moved."""
        freed, suspects = self._explain(self._refocused.union(known))
        as_stored = self._fit(frozenset())
        if self._refocused:
            for name in self._names:
                as_stored = as_stored.with_camera(name, lens=self._lenses[name])
            as_stored = adjust(as_stored, {})
        scale = self._board_scale() if freed - self._refocused else None
        findings = {}
        for name in self._names:
            motion = self._motion(name, freed - suspects if name in suspects else freed)
            finding = Finding(
                reprojection_px=self._rms_px(as_stored, name),
                moved_mm=motion.mm,
                moved_deg=motion.deg,
                views=len(as_stored.cameras[name].views),
            )
            if scale:
                finding = finding.judged("fail", "board", messages.board_scale(scale))
            elif name in self._refocused:
                finding = messages.refocused(finding, name, self._zooms[name])
            elif name in suspects:
                finding = finding.judged("fail", "suspect", messages.suspects(suspects))
            elif name in freed:
                finding = messages.moved(finding, name)
            elif self._limits.fails(name, left_px := self._rms_px(self._fit(freed), name)):
                finding = messages.poor_fit(finding, name, left_px, self._limits)
            elif motion.undecided and not freed:
                finding = finding.judged("unknown", "too_few_views", messages.too_alike(name))
            findings[name] = finding
        return findings

    def poses(self, freed: Iterable[str]) -> dict[str, Array]:
        """Where the cameras are, if these are the ones that moved."""
        return {name: camera.pose for name, camera in self._fit(frozenset(freed)).cameras.items()}

    def _explain(self, certain: Freed) -> tuple[Freed, Freed]:
        """The fewest cameras whose freeing makes the rest agree, and those that are in doubt."""
        freed = certain
        while not self._agree(freed):
            best, second, *_ = sorted(self._held(freed), key=lambda n: self._excess(freed | {n}))
            if self._excess(freed | {second}) > DOMINANT_RATIO * self._excess(freed | {best}):
                certain |= {best}
            freed |= {best}
        for name in sorted(freed - certain):
            if self._agree(freed - {name}):
                freed -= {name}
        suspects: Freed = frozenset()
        for name in freed - certain:
            for other in self._held(freed):
                instead = freed - {name} | {other}
                fits_as_well = self._excess(instead) < RIVAL_RATIO * self._excess(freed)
                if fits_as_well and self._agree(instead):
                    suspects |= {name, other}
        return freed, suspects

    def _agree(self, freed: Freed) -> bool:
        held = self._held(freed)
        if len(held) < 2:
            return True
        return not any(self._misfits(name, freed) for name in held) and not any(
            self._motion(name, freed).significant for name in held
        )

    def _misfits(self, name: str, freed: Freed) -> bool:
        allowed_px = max(self._limits.px(name), OWN_FIT_MARGIN * self._loose.rms_px(name))
        return self._rms_px(self._fit(freed), name) > allowed_px

    def _motion(self, name: str, freed: Freed) -> _Motion:
        """The camera's fitted motion, against the cameras that are not freed."""
        freed |= {name}
        if not self._held(freed):
            return _Motion(0, 0, significant=False, undecided=False)  # It is the reference.
        scene = self._fit(freed)
        step = inverse(self._stored[name]) @ scene.cameras[name].pose
        covariance = covariances(scene, self._free(freed), WARP)[name]
        reach = max(1, scene.distance_m(name) / USUAL_DISTANCE_M)
        parts = (
            (rotation_vector(step), covariance[:3, :3], np.radians(self._limits.moved_deg)),
            (step[:3, 3], covariance[3:6, 3:6], self._limits.moved_mm * reach / 1000),
        )
        return _Motion(
            float(distance_mm(step)),
            float(angle_deg(step)),
            significant=any(_significant(m, self._inflation * c, floor) for m, c, floor in parts),
            undecided=any(_widest(error) > UNDECIDED_FLOORS * floor for _, error, floor in parts),
        )

    def _board_scale(self) -> float | None:
        """The board's size against its SPEC, if that alone explains the misfit."""
        scene = adjust(self._fit(frozenset()), self._free(frozenset()), WARP + SCALE)
        left, scale = self._excess_of(scene), float(scene.shape[SCALE[0]])
        best_camera = min(self._excess(frozenset({name})) for name in self._names)
        explains = (
            DOMINANT_RATIO * left < self._excess(frozenset()) and left < RIVAL_RATIO * best_camera
        )
        return 1 + scale if explains and abs(scale) > LEAST_SCALE and len(self._names) > 2 else None

    def _fit(self, freed: Freed) -> Scene:
        if freed not in self._fits:
            held = self._held(freed) or self._names[:1]
            stored_from_loose = self._stored[held[0]] @ inverse(self._loose.cameras[held[0]].pose)
            scene = self._loose.moved(stored_from_loose)
            for name in held:
                scene = scene.with_camera(name, pose=self._stored[name])
            self._fits[freed] = adjust(scene, self._free(freed - {*held}), WARP)
        return self._fits[freed]

    def _free(self, freed: Freed) -> dict[str, tuple[int, ...]]:
        return {
            name: TIMING
            + (POSE if name in freed else ())
            + (ZOOM if name in self._refocused else ())
            for name in self._names
        }

    def _held(self, freed: Freed) -> list[str]:
        return [name for name in self._names if name not in freed]

    def _excess(self, freed: Freed) -> float:
        return self._excess_of(self._fit(freed))

    def _excess_of(self, scene: Scene) -> float:
        """The misfit beyond noise, plus what noise alone may add to it."""
        loose = cost(self._loose)
        return max(cost(scene) - loose, 0) + loose / len(scene.boards)

    def _rms_px(self, scene: Scene, name: str) -> float:
        return rms(scene.errors_px(name)[self._loose.inliers(name)])


def _inflation(zoomed: Scene, free: Free) -> float:
    """How many times larger the variances really are than noise alone would make them.

    A real calibration is a little wrong everywhere, which another sweep takes for a small motion.
    The lenses have not changed, so what freeing them gains shows how large such errors are.
    """
    relaxed = adjust(zoomed, {n: (*own, *LENS) for n, own in free.items()}, WARP, most_steps=2)
    gain = (cost(zoomed) - cost(relaxed)) / (len(free) * (len(LENS) - len(ZOOM)))
    return max(1, gain / NOISE_GAIN)


def _significant(motion: Array, covariance: Array, floor: float) -> bool:
    size = float(np.linalg.norm(motion))
    return size > floor and size**4 > SIGNIFICANT_SIGMAS**2 * (motion @ covariance @ motion)


def _widest(covariance: Array) -> float:
    return SIGNIFICANT_SIGMAS * float(np.sqrt(np.linalg.eigvalsh(covariance)[-1]))
