"""Solves a rig from a sweep: lenses, then all fixed cameras together, then the arms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from rigd_calib.board import Board
from rigd_calib.draft import CalibrationDraft
from rigd_calib.errors import CalibError
from rigd_calib.model import IDENTITY, Arm, Calibration, Camera, Kinematics, LensModel
from rigd_calib.report import Limits
from rigd_calib.sweep import Sweep


@dataclass(frozen=True)
class RigSetup:
    """What is known of a rig before it is solved."""

    wrists: Mapping[str, str] = field(default_factory=dict)  # Each wrist camera's arm.
    # The arms to solve, with None for one that reports flange poses.
    arms: Mapping[str, Kinematics | None] = field(default_factory=dict)
    lenses: Mapping[str, Camera] = field(default_factory=dict)  # Kept as they are.
    models: Mapping[str, LensModel] = field(default_factory=dict)  # Otherwise chosen by fit.

    @property
    def kept_lenses(self) -> dict[str, Camera]:
        """The known lenses, except those for which another model is asked."""
        return {n: c for n, c in self.lenses.items() if self.models.get(n, c.model) == c.model}


def solve(
    board: Board, sweep: Sweep, setup: RigSetup | None = None, limits: Limits | None = None
) -> Calibration:
    """Solve a whole rig. A wrist camera whose arm is not in `setup.arms` gets only a lens."""
    setup = setup or RigSetup()
    if not sweep.cameras:
        raise CalibError("There is no camera to solve.")
    draft = CalibrationDraft(board, sweep, limits or Limits())
    for name in sweep.cameras:
        draft.take_lens(name, setup.kept_lenses.get(name), setup.models.get(name))
    fixed = [name for name in sweep.cameras if name not in setup.wrists]
    if fixed:
        draft.place(fixed, {fixed[0]: np.eye(4)})
    for name in sweep.cameras.keys() - fixed:
        draft.refine_alone(name)
    for name, kinematics in setup.arms.items():
        wrists = [camera for camera in sweep.cameras if setup.wrists.get(camera) == name]
        draft.solve_arm(name, Arm(world_from_base=IDENTITY, kinematics=kinematics), wrists)
    world = f"camera:{next(iter(fixed or sweep.cameras))}"
    return draft.calibration(f"base:{next(iter(setup.arms))}" if setup.arms else world)


def require_separable(calibration: Calibration, names: Collection[str]) -> None:
    """Refuses names that cannot be solved while the rest is kept."""
    if unknown := set(names) - {*calibration.cameras, *calibration.arms}:
        known = ", ".join([*calibration.cameras, *calibration.arms])
        raise CalibError(f"The calibration has no '{min(unknown)}'. It has: {known}.")
    left_out = calibration.arms.keys() - set(names)
    if not calibration.fixed_cameras and 0 < len(left_out) < len(calibration.arms):
        raise CalibError(
            "With no fixed camera, only the board ties the arms' bases together. "
            f"Solve arm '{min(left_out)}' too, with --only {min(left_out)}."
        )


def solve_again(
    calibration: Calibration, sweep: Sweep, names: Collection[str], limits: Limits | None = None
) -> Calibration:
    """Solves the named cameras or arms, and keeps the rest. A lens is kept if it still fits."""
    require_separable(calibration, names)
    draft = CalibrationDraft(calibration.parsed_board(), sweep, limits or Limits())
    draft.cameras, draft.arms = dict(calibration.cameras), dict(calibration.arms)
    again = [name for name in calibration.cameras if name in names]
    for name in again:
        draft.renew_lens(name)
    if moved := [name for name in again if name in calibration.fixed_cameras]:
        draft.place_again(moved, names)
    for name in set(again) - set(moved):
        draft.refine_alone(name)
    for name, arm in calibration.arms.items():
        wrists = [n for n, camera in calibration.cameras.items() if camera.arm == name]
        if name in names:
            draft.solve_arm(name, arm, wrists)
        else:
            for wrist in (n for n in wrists if n in names):
                draft.mount(wrist, name)
    return draft.calibration(calibration.world)
