"""`rigd audit`."""

import os
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rigd.cli.common import JsonOption, bad_input, terminal
from rigd.cli.selecting import ClusterOption
from rigd.errors import RigdError

app = typer.Typer()

SLOWEST_FPS, FASTEST_FPS = 1, 1000


class PresetName(StrEnum):
    standard = "standard"
    webcam = "webcam"


class UnitName(StrEnum):
    rad = "rad"
    deg = "deg"
    percent = "percent"
    counts = "counts"


def _repeatable(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=f"{text} Repeat it for several.")


@app.command()
def audit(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="A LeRobot dataset, ALOHA HDF5 files, rigd episodes, a store or a bucket.",
        ),
    ],
    as_json: JsonOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")
    ] = None,
    preset: Annotated[
        PresetName | None,
        typer.Option(help="The limits. By default standard, or a rigd episode's own."),
    ] = None,
    episodes: Annotated[
        str | None, typer.Option(metavar="LIST", help="Only these, such as 0-9,12.")
    ] = None,
    camera: Annotated[list[str] | None, _repeatable("NAME", "Only this camera.")] = None,
    state: Annotated[list[str] | None, _repeatable("COLUMN", "The measured positions.")] = None,
    action: Annotated[list[str] | None, _repeatable("COLUMN", "The commanded positions.")] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", help="The real rate, if not the declared one.")
    ] = None,
    units: Annotated[
        UnitName | None, typer.Option(help="The joints' unit, if it is guessed wrongly.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. By default all.")
    ] = None,
    cluster: ClusterOption = None,
) -> None:
    """Measure skew and run the gates on recorded data, ours or anyone's."""
    from rich.progress import track

    from rigd.audit.elsewhere import find_stored_jobs, run_on_cluster
    from rigd.audit.jobs import Options, find_jobs
    from rigd.audit.page import render
    from rigd.audit.report import Report
    from rigd.audit.terminal import print_report
    from rigd.audit.workers import cores, run_jobs
    from rigd.store.backends import is_remote
    from rigd_drivers.datasets import DatasetError
    from rigd_drivers.datasets.episode import Choices

    if fps is not None and not SLOWEST_FPS <= fps <= FASTEST_FPS:
        raise RigdError(f"--fps must lie between {SLOWEST_FPS} and {FASTEST_FPS}.")
    if html:
        _check_destination(html, Path(path))
    choices = Choices(
        state=tuple(state or ()),
        action=tuple(action or ()),
        cameras=tuple(camera or ()),
        rate_hz=fps,
        unit=units and units.value,
    )
    options = Options(preset=preset and preset.value, choices=choices, illustrate=bool(html))
    with bad_input(DatasetError):
        if is_remote(path) or Path(path).match("snapshots/*.json"):
            found = find_stored_jobs(path, options, episodes)
        else:
            found = find_jobs(Path(path), options, episodes)
    with tempfile.TemporaryFile() as spool:
        report, stderr = Report(spool), terminal(stderr=True)
        answers = run_on_cluster(found, cluster) if cluster else run_jobs(found, jobs or cores())
        quiet = not stderr.is_terminal
        for answer in track(
            answers, "Auditing", len(found), console=stderr, transient=True, disable=quiet
        ):
            report.add(answer)
        if as_json:
            sys.stdout.writelines(report.json())
        else:
            print_report(report, terminal())
        if html:
            html.write_text(render(report, Path(path).resolve().name), "utf-8", errors="replace")
            stderr.print(f"The report is in {html}.", soft_wrap=True)
    raise typer.Exit(0 if report.all_saved else 1)


def _check_destination(html: Path, audited: Path) -> None:
    """Before the long work, not after it."""
    if html.resolve().is_relative_to(audited.resolve()):
        raise RigdError(f"An audit never writes into {audited}. Put the report somewhere else.")
    folder = html.absolute().parent
    if html.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RigdError(f"{html} cannot be written. Name a file in a folder that you may write to.")
