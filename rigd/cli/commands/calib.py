"""`rigd calib`: boards, solving, checking, and other tools' files."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import JsonOption, bad_input, print_json, terminal
from rigd.errors import RigdError, did_you_mean

if TYPE_CHECKING:
    from collections.abc import Collection

    from rigd_calib.board import Board
    from rigd_calib.model import Calibration
    from rigd_calib.report import Limits, Report
    from rigd_calib.sweep import Sweep

app = typer.Typer()
group = typer.Typer(help="Solve and check the cameras' geometry.", no_args_is_help=True)
app.add_typer(group, name="calib")

_FOLDER_HELP = "Holds a video, or a folder of pictures, named for each camera."
BoardOption = Annotated[
    str | None,
    typer.Option(
        "--board",
        metavar="SPEC",
        help="COLSxROWS:SQUARE_MM:MARKER_MM:DICTIONARY, then :legacy or :inverted if it is.",
    ),
]
LimitOption = Annotated[
    float | None,
    typer.Option("--limit-px", help="The limit on reprojection error. By default 0.5."),
]


class Format(StrEnum):
    OPENCV = "opencv"
    ROS = "ros"
    KALIBR = "kalibr"


@group.command()
def board(
    spec: BoardOption = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .pdf, or a .png for a screen.")
    ] = Path("board.pdf"),
    paper: Annotated[
        str | None, typer.Option(help="a4, letter, a3... By default what fits.")
    ] = None,
    screen: Annotated[str, typer.Option(metavar="WxH", help="The screen's pixels.")] = "2048x1536",
    measured_mm: Annotated[
        float | None,
        typer.Option(help="Write nothing, and print the SPEC of a pattern that is this wide."),
    ] = None,
) -> None:
    """Write a board to print at true size, or to show on a tablet."""
    from rigd_calib.board import DEFAULT_SPEC, Board
    from rigd_calib.errors import CalibError
    from rigd_calib.files import printing

    with bad_input(CalibError):
        pattern = Board.parse(spec or DEFAULT_SPEC)
        if measured_mm is not None:
            print(printing.as_measured(pattern, measured_mm))
        elif out.suffix.lower() == ".pdf":
            name, page_mm = printing.paper_for(pattern, paper)
            out.write_bytes(printing.board_pdf(pattern, page_mm))
            print(f"Wrote {out}, the board {pattern}.")
            print(f"Print it at 100% on {name.title()}, check its ruler, and glue it down flat.")
        elif out.suffix.lower() == ".png":
            out.write_bytes(printing.board_png(pattern, _screen_size(screen)))
            print(f"Wrote {out}. Show it full screen, and measure the pattern's width.")
            print(f"For its SPEC: rigd calib board --board {pattern} --measured-mm WIDTH")
        else:
            raise RigdError(f"{out} must end in .pdf, to print, or in .png, for a screen.")


@group.command()
def solve(
    folder: Annotated[Path, typer.Argument(help=_FOLDER_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the calibration.")],
    spec: BoardOption = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Keep this file's lenses; with --only, all the rest of it."
        ),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Solve just this camera or arm again.")
    ] = None,
    fisheye: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="This camera is a fisheye. By default the fit decides."),
    ] = None,
    limit_px: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Solve lenses and poses from a sweep of the board."""
    from rigd_calib import solve as solver
    from rigd_calib.errors import CalibError, PoorSweepError
    from rigd_calib.model import Calibration

    with bad_input(CalibError):
        limits, stored = _limits(limit_px), Calibration.load(calibration) if calibration else None
        if only and stored is None:
            raise RigdError("--only needs --calibration FILE, whose other cameras it keeps.")
        if not out.parent.is_dir() or out.is_dir():
            raise RigdError(f"{out} cannot be written. Give --out a file in a folder that exists.")
        pattern = _board(spec, stored)
        sweep = _read(folder, pattern, stored.cameras if stored and only else None)
        for name in set(fisheye or ()) - sweep.cameras.keys():
            raise RigdError(f"There is no camera '{name}'. {did_you_mean(name, sweep.cameras)}")
        try:
            if stored and only:
                result = solver.solve_again(stored.changed(board=str(pattern)), sweep, only, limits)
            else:
                setup = solver.Setup(
                    lenses=stored.cameras if stored else {},
                    models=dict.fromkeys(fisheye or (), "fisheye"),
                )
                result = solver.solve(pattern, sweep, setup, limits)
        except PoorSweepError as error:
            raise _RefusedError(str(error)) from error
    out.write_text(result.to_json(), encoding="utf-8")
    _show_calibration(result, out, as_json)


@group.command()
def check(
    folder: Annotated[Path, typer.Argument(help=_FOLDER_HELP)],
    calibration: Annotated[Path, typer.Option(metavar="FILE", help="The stored calibration.")],
    spec: BoardOption = None,
    limit_px: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a sweep against a calibration, and name the camera that moved."""
    from rigd_calib.check import check as check_sweep
    from rigd_calib.errors import CalibError
    from rigd_calib.model import Calibration

    with bad_input(CalibError):
        limits, stored = _limits(limit_px), Calibration.load(calibration)
        pattern = _board(spec, stored)
        sweep = _read(folder, pattern, stored.cameras)
        report = check_sweep(stored.changed(board=str(pattern)), sweep, limits)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _show_report(report)
    raise typer.Exit(report.verdict != "pass")


@group.command("import")
def import_(
    files: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]FILE...", help="OpenCV, ROS camera_info or Kalibr files."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the calibration.")],
    spec: BoardOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a calibration from other tools' files."""
    from rigd_calib.board import Board
    from rigd_calib.errors import CalibError
    from rigd_calib.files.importing import import_files

    with bad_input(CalibError):
        result = import_files([_named(file) for file in files], Board.parse(spec) if spec else None)
    out.write_text(result.to_json(), encoding="utf-8")
    _show_calibration(result, out, as_json)


@group.command()
def export(
    calibration: Annotated[Path, typer.Argument(help="A rigd calibration.")],
    form: Annotated[Format, typer.Option("--format", help="The tool that will read it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
) -> None:
    """Write a calibration's cameras for OpenCV, ROS or Kalibr."""
    from rigd_calib.errors import CalibError
    from rigd_calib.files.exporting import EXPORTERS
    from rigd_calib.model import Calibration

    with bad_input(CalibError):
        exported = EXPORTERS[form](Calibration.load(calibration))
    out.mkdir(parents=True, exist_ok=True)
    for name, text in exported.files.items():
        (out / name).write_text(text, encoding="utf-8")
        print(f"Wrote {out / name}.")
    _warn(exported.warnings)


class _RefusedError(RigdError):
    exit_status = 1


def _named(argument: str) -> tuple[str | None, Path]:
    name, equals, path = argument.partition("=")
    return (name, Path(path)) if equals and not Path(argument).exists() else (None, Path(argument))


def _screen_size(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,4})x(\d{1,4})", text.lower()):
        return int(match[1]), int(match[2])
    raise RigdError(f"'{text}' is not a screen size. Write its pixels, such as 2360x1640.")


def _limits(limit_px: float | None) -> "Limits":
    from rigd_calib.report import Limits

    if limit_px is not None and not 0 < limit_px < float("inf"):
        raise RigdError("--limit-px must be a positive number of pixels.")
    return Limits() if limit_px is None else Limits(reprojection_px=limit_px)


def _board(spec: str | None, stored: "Calibration | None") -> "Board":
    from rigd_calib.board import DEFAULT_SPEC, Board

    if spec is not None:
        return Board.parse(spec)
    if stored is None:
        raise RigdError(f"Say which board is in the pictures, such as --board {DEFAULT_SPEC}.")
    return stored.parsed_board()


def _read(folder: Path, pattern: "Board", cameras: "Collection[str] | None") -> "Sweep":
    from rich.progress import Progress

    from rigd_calib.files.folder import read_folder

    console = terminal(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Finding the board")
        sweep, warnings = read_folder(
            folder,
            pattern,
            cameras,
            lambda done, total: bar.update(task, completed=done, total=total),
        )
    _warn(warnings)
    return sweep


def _warn(warnings: "Collection[str]") -> None:
    for warning in warnings:
        print(f"rigd: {warning}", file=sys.stderr)


def _show_calibration(result: "Calibration", path: Path, as_json: bool) -> None:
    quality = result.quality
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        rows = [
            (
                name,
                c.model,
                "{}x{}".format(*c.size),
                _number(c.matrix[0][0], 1),
                _number(c.rms_px, 2),
            )
            for name, c in result.cameras.items()
        ]
        _table(("camera", "lens", "size", "focal px", "error px"), rows)
        for name, arm in result.arms.items():
            mm, deg = _number(arm.error_mm, 1), _number(arm.error_deg, 2)
            print(f"Arm '{name}' is right to {mm} mm and {deg}° on poses that the fit did not use.")
        print(*(quality.problems if quality else ()), f"Wrote {path}.", sep="\n")
    _warn(quality.warnings if quality else ())
    raise typer.Exit(bool(quality and quality.problems))


def _show_report(report: "Report") -> None:
    rows = [
        (
            name,
            f.verdict,
            str(f.views),
            *map(_number, (f.reprojection_px, f.moved_mm, f.moved_deg), (2, 1, 2)),
        )
        for name, f in report.cameras.items()
    ]
    _table(("camera", "verdict", "views", "error px", "moved mm", "moved °"), rows)
    print(f"{report.verdict}: {report.message}")


def _table(header: tuple[str, ...], rows: "Collection[tuple[str, ...]]") -> None:
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    terminal().print(table)


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
