"""`rigd audit`, which measures and judges recorded data again."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rigd.cli.common import (
    ConfigOption,
    JsonOption,
    PluginFiles,
    bad_input,
    plugins_for,
    tell,
    terminal,
)
from rigd.cli.selecting import ClusterOption
from rigd.config.location import DEFAULT_FILE, plugin_files
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.plugins import Plugins
    from rigd_calib.model import Kinematics

app = typer.Typer()

SLOWEST_FPS, FASTEST_FPS = 1, 1000


def _repeatable(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=f"{text} Repeat it for several.")


@app.command()
def audit(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="A LeRobot, ALOHA or plugin's dataset, rigd episodes, a store or a bucket.",
        ),
    ],
    as_json: JsonOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")
    ] = None,
    preset: Annotated[
        Literal["standard", "webcam"] | None,
        typer.Option(help="The limits. By default standard, or a rigd episode's own."),
    ] = None,
    episodes: Annotated[
        str | None, typer.Option(metavar="LIST", help="Only these, such as 0-9,12.")
    ] = None,
    reader: Annotated[
        str | None, typer.Option(metavar="NAME", help="The reader, if several find episodes.")
    ] = None,
    camera: Annotated[list[str] | None, _repeatable("NAME", "Only this camera.")] = None,
    state: Annotated[list[str] | None, _repeatable("COLUMN", "The measured positions.")] = None,
    action: Annotated[list[str] | None, _repeatable("COLUMN", "The commanded positions.")] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", help="The real rate, if not the declared one.")
    ] = None,
    units: Annotated[
        Literal["rad", "deg", "percent", "counts"] | None,
        typer.Option(help="The joints' unit, if it is guessed wrongly."),
    ] = None,
    arm: Annotated[
        list[str] | None,
        _repeatable("[ARM=]MODEL", "An arm's model: so101, panda..., FILE.urdf[:LINK] or none."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. By default all.")
    ] = None,
    cluster: ClusterOption = None,
    plugin: PluginFiles = None,
    config: ConfigOption = None,
) -> None:
    """Measure skew and run the gates on recorded data, ours or anyone's."""
    from rich.progress import track

    from rigd.audit.jobs import AuditOptions, find_jobs
    from rigd.audit.page import render
    from rigd.audit.plugins import AuditPlugins
    from rigd.audit.report import AuditReport, print_report
    from rigd.audit.workers import run_jobs
    from rigd_drivers.datasets import DatasetError
    from rigd_drivers.datasets.episode import ReadOptions

    if fps is not None and not SLOWEST_FPS <= fps <= FASTEST_FPS:
        raise RigdError(f"--fps must lie between {SLOWEST_FPS} and {FASTEST_FPS}.")
    if html:
        _check_destination(html, Path(path))
    reading = ReadOptions(
        state=tuple(state or ()),
        action=tuple(action or ()),
        fps=fps,
        camera=tuple(camera or ()),
        units=units,
    )
    arms = _named_models(arm or ())
    plugins = AuditPlugins.load(users_plugins(path, plugin, config))
    for _, problem in plugins.broken:
        tell(problem)
    options = AuditOptions(preset, reader, reading, plugins, bool(html), arms)
    with bad_input(DatasetError):
        found = find_jobs(path, options, episodes, tell)
    with tempfile.TemporaryFile() as spool:
        report, stderr = AuditReport(spool), terminal(stderr=True)
        results, quiet = run_jobs(found, jobs, cluster), not stderr.is_terminal
        for result in track(
            results, "Auditing", len(found), console=stderr, transient=True, disable=quiet
        ):
            report.add(result)
        if as_json:
            sys.stdout.writelines(report.json())
        else:
            print_report(report, terminal())
        if html:
            html.write_text(render(report, Path(path).resolve().name), "utf-8", errors="replace")
            stderr.print(f"The report is in {html}.", soft_wrap=True)
    raise typer.Exit(0 if report.all_saved else 1)


def _named_models(texts: Sequence[str]) -> "dict[str | None, Kinematics | None]":
    """The models that `--arm` names, by arm. The one for every other arm is under None."""
    from rigd_calib.arms.shipped import load_model
    from rigd_calib.errors import CalibError

    models: dict[str | None, Kinematics | None] = {}
    for text in texts:
        named = re.fullmatch(r"(?:([^=/]+)=)?([^=].*)", text.strip())
        if not named or text.endswith("="):
            raise RigdError(f"--arm takes MODEL or ARM=MODEL, such as left=piper, not '{text}'.")
        arm = named[1] and named[1].strip()
        if arm in models:
            raise RigdError(f"--arm gives {arm or 'every arm'} two models. Leave one out.")
        try:
            models[arm] = load_model(named[2].strip())
        except CalibError as error:
            raise RigdError(f"--arm: {error} `--arm none` uses no model.") from None
    return models


def users_plugins(path: str, files: list[Path] | None, config: Path | None) -> "Plugins":
    """The plugins that the user named. A station file that came with the data names none."""
    from rigd.audit.jobs import is_station_file_in_dataset
    from rigd.plugins import Plugins

    if absent := [file for file in files or () if not file.is_file()]:
        raise RigdError(f"--plugin: {absent[0]} is not a file. Give a Python file.")
    if config or not is_station_file_in_dataset(path):
        return plugins_for(files, config)
    with suppress(RigdError):  # Whatever else is wrong with it is no concern of the audit's.
        if plugin_files(None):
            tell(
                f"The plugins that {DEFAULT_FILE} names are not run, since it lies in the audited "
                f"data. If it is your own, add --config {DEFAULT_FILE}."
            )
    return Plugins(tuple(dict.fromkeys(file.resolve() for file in files or ())))


def _check_destination(html: Path, audited: Path) -> None:
    """Raises if the report cannot be written, so that no long audit is wasted."""
    if html.resolve().is_relative_to(audited.resolve()):
        raise RigdError(f"An audit never writes into {audited}. Put the report somewhere else.")
    folder = html.absolute().parent
    if html.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RigdError(f"{html} cannot be written. Name a file in a folder that you may write to.")
