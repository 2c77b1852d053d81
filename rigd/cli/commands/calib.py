"""`rigd calib`: boards, solving, checking, and other tools' files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.errors import RefusedError, RigdError

if TYPE_CHECKING:
    from rigd_calib.model import Calibration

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
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write it here, and not to the station's store."),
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
    from rigd_calib.files import printing

    with _geometry_errors():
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
    folder: Annotated[
        Path | None, typer.Argument(help=f"{_FOLDER_HELP} Without it, the running station.")
    ] = None,
    out: OutOption = None,
    spec: BoardOption = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep this file's lenses; with --only, all the rest."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Solve just this camera or arm again.")
    ] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=MODEL", help="so101, ur5e..., FILE.urdf[:LINK], tap or none."),
    ] = None,
    factory_lenses: Annotated[
        bool, typer.Option("--factory-lenses", help="Keep the lenses that cameras report.")
    ] = False,
    fisheye: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="This camera is a fisheye. By default the fit decides."),
    ] = None,
    limit_px: LimitOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Solve lenses and poses from a sweep of the board."""
    from rigd.cli.calib_steps import SolveOptions, solve_folder, solve_station
    from rigd_calib.model import Calibration

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise RigdError(f"{out} cannot be written. Give --out a file in a folder that exists.")
    if folder and out is None:
        raise RigdError("Say where to write the calibration, with --out FILE.")
    if folder and (arm or factory_lenses):
        raise RigdError("--arm and --factory-lenses need the running station. Leave out FOLDER.")
    if only and (arm or factory_lenses or fisheye):
        raise RigdError("--only keeps the arms' models and the kinds of lens. Leave it out.")
    with _geometry_errors():
        stored = Calibration.load(calibration) if calibration else None
        options = SolveOptions(spec, stored, only or (), fisheye or (), limit_px)
        if folder:
            result = solve_folder(folder, options)
        else:
            result = solve_station(config, options, arm or (), factory_lenses)
    _save_and_show(result, out, config, as_json)


@group.command()
def check(
    folder: Annotated[Path, typer.Argument(help=_FOLDER_HELP)],
    calibration: Annotated[Path, typer.Option(metavar="FILE", help="The stored calibration.")],
    spec: BoardOption = None,
    limit_px: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a sweep against a calibration, and name the camera that moved."""
    from rigd.cli.calib_steps import check_folder
    from rigd.cli.calib_text import show_report
    from rigd_calib.model import Calibration

    with _geometry_errors():
        report = check_folder(folder, Calibration.load(calibration), spec, limit_px)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        show_report(report)
    raise typer.Exit(int(report.verdict != "pass"))


@group.command("import")
def import_(
    files: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]FILE...", help="OpenCV, ROS, Kalibr or rigd files."),
    ],
    out: OutOption = None,
    spec: BoardOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a calibration from other tools' files, or put one in use on the station."""
    from rigd_calib.board import Board
    from rigd_calib.files.importing import import_files

    with _geometry_errors():
        result = import_files([_named(file) for file in files], Board.parse(spec) if spec else None)
    _save_and_show(result, out, config, as_json)


@group.command()
def export(
    calibration: Annotated[Path, typer.Argument(help="A rigd calibration.")],
    form: Annotated[Format, typer.Option("--format", help="The tool that will read it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
) -> None:
    """Write a calibration's cameras for OpenCV, ROS or Kalibr."""
    from rigd_calib.files.exporting import EXPORTERS
    from rigd_calib.model import Calibration

    with _geometry_errors():
        files, warnings = EXPORTERS[form](Calibration.load(calibration))
    out.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8")
        print(f"Wrote {out / name}.")
    for warning in warnings:
        tell(warning)


@group.command()
def history(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show each camera's drift over the shifts."""
    from rigd.cli import calib_store
    from rigd.cli.calib_text import show_history
    from rigd.config.location import find_store

    cameras = calib_store.history(find_store(config))
    if as_json:
        print_json({"cameras": cameras})
    else:
        show_history(cameras)


@contextmanager
def _geometry_errors() -> Iterator[None]:
    from rigd_calib.errors import CalibError, PoorSweepError

    try:
        yield
    except CalibError as error:
        kind = RefusedError if isinstance(error, PoorSweepError) else RigdError
        raise kind(str(error)) from error


def _save_and_show(
    result: "Calibration", out: Path | None, config: Path | None, as_json: bool
) -> None:
    from rigd.cli.calib_text import show_calibration

    if out:
        out.write_text(result.to_json(), encoding="utf-8")
        outcome = f"Wrote {out}."
    else:
        from rigd.cli.calib_store import put_in_store
        from rigd.config.station import load_station

        outcome = put_in_store(load_station(config), result)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        show_calibration(result)
    for line in (*(result.quality.warnings if result.quality else ()), outcome):
        tell(line)
    raise typer.Exit(int(bool(result.quality and result.quality.problems)))


def _named(argument: str) -> tuple[str | None, Path]:
    name, equals, path = argument.partition("=")
    return (name, Path(path)) if equals and not Path(argument).exists() else (None, Path(argument))


def _screen_size(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,4})x(\d{1,4})", text.lower()):
        return int(match[1]), int(match[2])
    raise RigdError(f"'{text}' is not a screen size. Write its pixels, such as 2360x1640.")
