"""A calibration in the making, and the steps that a solve takes on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.hand_eye import fit_in_time, held_out_error, require_poses, solve_arm
from rigd_calib.arms.loop import BASE, MOUNT, Loop, Sightings, first_guess
from rigd_calib.arms.sightings import Observers, how_to_show, loop_of, with_readings
from rigd_calib.board import Board
from rigd_calib.errors import CalibError, PoorSweepError
from rigd_calib.geometry import inverse
from rigd_calib.model import Arm, Calibration, Camera, LensModel, Quality
from rigd_calib.optics.bundle import adjust_robustly, covariances
from rigd_calib.optics.intrinsics import solve_lens, try_lens
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import LENS, POSE, TIMING, WARP, Scene
from rigd_calib.optics.seed import groups, seed_scene, without_delays
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import choose_instants, views_at
from rigd_calib.report import Limits
from rigd_calib.sweep import ArmTrack, CameraSweep, Sweep

MOST_INSTANTS_A_CAMERA = 80
VAGUE_FOCAL_SHARE = 0.005
BETTER_ALONE_SHARE = 0.6


class CalibrationDraft:
    def __init__(self, board: Board, sweep: Sweep, limits: Limits) -> None:
        self.cameras: dict[str, Camera] = {}
        self.arms: dict[str, Arm] = {}
        self._board, self._sweep, self._limits = board, sweep, limits
        self._tracks = {
            name: CornerTrack.of(board, footage) for name, footage in sweep.cameras.items()
        }
        self._new_lenses: set[str] = set()
        self._focal_errors: dict[str, float] = {}
        self._alone_px: dict[str, float] = {}  # A camera's error when it is fitted alone.

    def take_lens(self, name: str, kept: Camera | None, model: LensModel | None) -> None:
        footage = self._footage(name)
        if kept is None:
            self._new_lenses.add(name)
        elif kept.size != tuple(footage.size):
            sizes = ["x".join(map(str, size)) for size in (kept.size, footage.size)]
            raise CalibError(
                f"The lens of camera '{name}' is known for {sizes[0]}, but its pictures are "
                f"{sizes[1]}. Record at that size, or solve its lens too."
            )
        lens = Lens.of(kept) if kept else solve_lens(name, self._tracks[name], model)
        before = dict(self.cameras.get(name, ()))
        self.cameras[name] = Camera(**{**before, **lens.fields(), "serial": footage.serial})

    def renew_lens(self, name: str) -> None:
        camera, footage = self.cameras[name], self._footage(name)
        holds = lens_holds(name, camera, footage, self._board, self._limits)
        self.take_lens(name, camera if holds else None, None)

    def place(self, names: Sequence[str], anchors: Mapping[str, Array]) -> None:
        """Adjusts these fixed cameras together, among anchors that stay where they are."""
        fixed = {name: track for name, track in self._tracks.items() if name in {*names, *anchors}}
        self._tracks |= without_delays(fixed, self._observers().lenses)
        scene = self._adjust(names, anchors)
        for name in names:
            self._change(name, world_from_camera=scene.cameras[name].pose)

    def refine_alone(self, name: str) -> None:
        self._adjust([name], {name: np.eye(4)})

    def place_again(self, moved: Sequence[str], distrusted: Collection[str]) -> None:
        """Place moved cameras against the other fixed ones, or with none left, against an arm."""
        poses = self._observers().fixed
        if anchors := {name: pose for name, pose in poses.items() if name not in moved}:
            self.place(moved, anchors)
            return
        self.place(moved, {moved[0]: poses[moved[0]]})
        wrists = {camera.arm: name for name, camera in self.cameras.items()}
        trusted = [name for name in self.arms if name not in distrusted]
        if trusted:
            arm = max(trusted, key=lambda name: name in wrists)
            wrist = wrists.get(arm)
            free = BASE if wrist and wrist not in distrusted else BASE + MOUNT
            loop = self._fit_loop(arm, wrist, free)
            self._move_cameras(np.array(self.arms[arm].world_from_base) @ inverse(loop.base))

    def solve_arm(self, name: str, arm: Arm, wrists: Sequence[str]) -> None:
        self.arms[name] = arm
        first = next(iter(wrists), None)
        seen = self._sightings(name, first)
        self.arms[name], mount = solve_arm(name, self.arms[name], self._arm_track(name), seen)
        if first:
            self._change(first, arm=name, flange_from_camera=mount)
        for wrist in wrists[1:]:
            self.mount(wrist, name)

    def mount(self, wrist: str, arm: str) -> None:
        """Finds a wrist camera on an arm that is already solved."""
        loop = self._fit_loop(arm, wrist, MOUNT if self._observers().fixed else BASE + MOUNT)
        self._change(wrist, arm=arm, flange_from_camera=loop.mount)

    def calibration(self, world: str) -> Calibration:
        origins = {f"base:{name}": arm.world_from_base for name, arm in self.arms.items()}
        origins |= {f"camera:{n}": p for n, c in self.cameras.items() if (p := c.world_from_camera)}
        if world in origins:
            new_from_old = inverse(np.array(origins[world]))
            self._move_cameras(new_from_old)
            for name, arm in self.arms.items():
                moved = _rounded(new_from_old @ arm.world_from_base)
                self.arms[name] = arm.changed(world_from_base=moved)
        return Calibration(
            board=str(self._board),
            world=world,
            arms=self.arms,
            cameras=self.cameras,
            quality=self._quality(),
        )

    def _quality(self) -> Quality:
        limits = self._limits
        problems = [
            f"Camera '{name}' fits to {camera.rms_px:.2f} px, over the limit of "
            f"{limits.px(name):g} px. {_remedy(camera.rms_px or 0, self._alone_px.get(name))}"
            for name, camera in self.cameras.items()
            if (camera.rms_px or 0) > limits.px(name)
        ]
        problems += [
            f"Arm '{name}' misses the board by {arm.error_mm:.1f} mm and {arm.error_deg:.1f}° on "
            f"poses that the fit did not use, over the limit of {limits.arm_mm:g} mm or "
            f"{limits.arm_deg:g}°. See that its model and the board's printed size are right, "
            "and that nothing is loose."
            for name, arm in self.arms.items()
            if (arm.error_mm or 0) > limits.arm_mm or (arm.error_deg or 0) > limits.arm_deg
        ]
        warnings = [
            f"The focal length of camera '{name}' is known only to {error:.1%}. "
            "More views, closer and more tilted, would improve it."
            for name, error in self._focal_errors.items()
            if error > VAGUE_FOCAL_SHARE
        ]
        return Quality(
            verdict="fail" if problems else "pass",
            limit_px=limits.reprojection_px,
            problems=tuple(problems),
            warnings=tuple(warnings),
        )

    def _adjust(self, names: Sequence[str], anchors: Mapping[str, Array]) -> Scene:
        tracks = {n: track for n, track in self._tracks.items() if n in names or n in anchors}
        views = views_at(tracks, choose_instants(tracks, MOST_INSTANTS_A_CAMERA * len(tracks)))
        tied = [n for group in groups(views) if anchors.keys() & group for n in group]
        if loose := [name for name in names if name not in tied]:
            others = " or ".join(f"'{name}'" for name in tied or anchors if name not in loose)
            raise PoorSweepError(
                f"Camera '{loose[0]}' saw the board too seldom"
                + (f" together with {others}. Hold it where both see it" if others else ". Show it")
                + ", in several poses."
            )
        lenses = {name: Lens.of(self.cameras[name]) for name in tied}
        scene = seed_scene(self._board, {n: views[n] for n in tied}, lenses, anchors)
        free = {n: (() if n in anchors else POSE) + (TIMING if len(tied) > 1 else ()) for n in tied}
        scene = adjust_robustly(scene, free)
        free = {n: own + (LENS if n in self._new_lenses else ()) for n, own in free.items()}
        scene = adjust_robustly(scene, free, WARP)
        spreads = covariances(scene, free, WARP)
        for name in names:
            lens = scene.cameras[name].lens
            self._change(name, **lens.fields(), rms_px=scene.rms_px(name))
            self._focal_errors[name] = np.sqrt(spreads[name][LENS[0], LENS[0]]) / lens.values[0]
            if scene.rms_px(name) > self._limits.px(name):
                self._alone_px[name] = try_lens(name, tracks[name], lens).rms_px
        return scene

    def _fit_loop(self, name: str, wrist: str | None, free: Sequence[int]) -> Loop:
        """Fits part of a solved arm's loop, and records the error if that has grown."""
        seen = self._sightings(name, wrist)
        arm = self.arms[name]
        stored = loop_of(arm, self.cameras[wrist].flange_from_camera if wrist else None)
        fresh = first_guess(stored, seen)
        base = fresh.base if BASE[0] in free else stored.base
        mount = fresh.mount if MOUNT[0] in free else stored.mount
        start = replace(stored, base=base, mount=mount)
        loop, seen = fit_in_time(start, seen, free, self._arm_track(name), arm.readings)
        mm, deg = held_out_error(loop, seen, free)
        self.arms[name] = arm.changed(
            error_mm=max(mm, arm.error_mm or 0), error_deg=max(deg, arm.error_deg or 0)
        )
        return loop

    def _sightings(self, name: str, wrist: str | None) -> Sightings:
        track, observers = self._arm_track(name), self._observers()
        if wrist:
            self._footage(wrist)
        elif not observers.fixed:
            raise CalibError(f"Arm '{name}' needs a wrist camera or a fixed one to be solved.")
        self.arms[name] = with_readings(self.arms[name], track)
        seen = observers.sightings(self.arms[name], track, wrist)
        require_poses(name, seen, how_to_show(wrist))
        return seen

    def _observers(self) -> Observers:
        return Observers.of(self._board, self._tracks, self.cameras)

    def _footage(self, name: str) -> CameraSweep:
        if name not in self._sweep.cameras:
            raise CalibError(f"The sweep has no pictures from camera '{name}'.")
        return self._sweep.cameras[name]

    def _arm_track(self, name: str) -> ArmTrack:
        arm = self.arms[name]
        if (track := self._sweep.track_of(name, arm)) is None:
            needed = "joint state" if arm.kinematics else "flange poses"
            raise CalibError(f"Arm '{name}' gave no {needed} during the sweep. Start its loop.")
        return track

    def _change(self, name: str, **changes: object) -> None:
        self.cameras[name] = self.cameras[name].changed(**changes)

    def _move_cameras(self, new_from_old: Array) -> None:
        for name, pose in self._observers().fixed.items():
            self._change(name, world_from_camera=_rounded(new_from_old @ pose))


def lens_holds(
    name: str, camera: Camera, footage: CameraSweep, board: Board, limits: Limits
) -> bool:
    if camera.size != tuple(footage.size) or camera.replaced_by(footage.serial):
        return False
    trial = try_lens(name, CornerTrack.of(board, footage), Lens.of(camera))
    return not trial.zoom and trial.rms_px <= limits.px(name)


def _rounded(pose: Array) -> Array:
    """The pose without rounding errors, so that the world's own pose is exactly the identity."""
    return np.round(pose, 12) + 0.0


def _remedy(rms_px: float, alone_px: float | None) -> str:
    if alone_px is None or alone_px > BETTER_ALONE_SHARE * rms_px:
        return "Use a flat, stiff, sharp board, and move it slowly."
    return (
        f"Alone it fits to {alone_px:.2f} px, so the cameras disagree on where the board was. "
        "See that their pictures are of the same instants, and that no camera moved meanwhile."
    )
