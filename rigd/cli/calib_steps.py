"""The steps of `rigd calib solve` and `check`, from their options to their results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from rich.progress import Progress

from rigd.cli.common import tell, terminal
from rigd.errors import RigdError, did_you_mean
from rigd_calib.board import DEFAULT_SPEC, Board
from rigd_calib.check import check
from rigd_calib.files.folder import read_folder
from rigd_calib.model import Calibration
from rigd_calib.report import Limits, Report
from rigd_calib.sweep import Sweep


@dataclass(frozen=True)
class SolveOptions:
    spec: str | None
    stored: Calibration | None
    only: Sequence[str]
    fisheye: Sequence[str]
    limit_px: float | None


def check_folder(
    folder: Path, stored: Calibration, spec: str | None, limit_px: float | None
) -> Report:
    board, limits = _board(spec, stored), _limits(limit_px)
    return check(stored.changed(board=str(board)), _read(folder, board, stored.cameras), limits)


def solve_folder(folder: Path, options: SolveOptions) -> Calibration:
    from rigd_calib.solve import RigSetup, solve, solve_again

    stored, limits = options.stored, _limits(options.limit_px)
    if options.only and stored is None:
        raise RigdError("--only needs --calibration FILE, whose other cameras it keeps.")
    board = _board(options.spec, stored)
    if stored and options.only:
        _require_names(options.only, stored.cameras)
        sweep = _read(folder, board, stored.cameras)
        return solve_again(stored.changed(board=str(board)), sweep, options.only, limits)
    sweep = _read(folder, board, None)
    setup = RigSetup(**_lenses(options, sweep.cameras))
    return solve(board, sweep, setup, limits)


def solve_station(
    config: Path | None, options: SolveOptions, arms: Sequence[str], factory_lenses: bool
) -> Calibration:
    from rigd.cli.calib_live import LiveSolve, station_setup
    from rigd.config.station import load_station
    from rigd.shift.surveys.geometry import station_limits
    from rigd.store.calibrations import CurrentCalibration
    from rigd.store.store import Store
    from rigd_calib.solve import require_separable

    station = load_station(config)
    station.require_drivers()
    current = CurrentCalibration(Store(station.store_root)).get()
    stored = options.stored or current
    if options.only:
        if stored is None:
            raise RigdError("The station has no calibration yet. Solve it without --only.")
        _require_names(options.only, [*stored.cameras, *stored.arms])
        require_separable(stored, options.only)
    spec = options.spec or (stored and stored.board) or (current and current.board) or DEFAULT_SPEC
    setup = station_setup(station, current, arms)
    return LiveSolve(
        station,
        Board.parse(spec),
        replace(setup, **_lenses(options, station.camera_streams)),
        station_limits(station) if options.limit_px is None else _limits(options.limit_px),
        stored,
        options.only,
        factory_lenses,
    ).run()


def _lenses(options: SolveOptions, cameras: Collection[str]) -> dict[str, Any]:
    """The parts of a `RigSetup` that the options give."""
    kept = options.stored.cameras if options.stored else {}
    _require_names(options.fisheye, cameras)
    if kept and kept.keys().isdisjoint(cameras):
        raise RigdError(
            f"The calibration has lenses for {', '.join(kept)}, but the cameras are "
            f"{', '.join(cameras)}. Import them under these names, as NAME=FILE."
        )
    return {"lenses": kept, "models": dict.fromkeys(options.fisheye, "fisheye")}


def _require_names(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise RigdError(f"There is no '{name}' to solve. {did_you_mean(name, known)}")


def _limits(limit_px: float | None) -> Limits:
    if limit_px is not None and not 0 < limit_px < inf:
        raise RigdError("--limit-px must be a positive number of pixels.")
    return Limits() if limit_px is None else Limits(reprojection_px=limit_px)


def _board(spec: str | None, stored: Calibration | None) -> Board:
    if spec is not None:
        return Board.parse(spec)
    if stored is None:
        raise RigdError(f"Say which board is in the pictures, such as --board {DEFAULT_SPEC}.")
    return stored.parsed_board()


def _read(folder: Path, board: Board, cameras: Collection[str] | None) -> Sweep:
    console = terminal(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Finding the board")
        sweep, warnings = read_folder(
            folder, board, cameras, lambda total: bar.update(task, advance=1, total=total)
        )
    for warning in warnings:
        tell(warning)
    return sweep
