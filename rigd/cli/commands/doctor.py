import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, terminal
from rigd.config.location import plugin_files
from rigd.daemon.logs import one_line
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.config.station import Station
    from rigd.setup.doctor import Note

app = typer.Typer()
STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


@app.command(rich_help_panel="Station")
def doctor(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Check the machine and every device together, and name each fix."""
    from rigd.daemon.host import require_linux
    from rigd.setup.doctor.examine import examine

    require_linux()
    with redirect_stdout(sys.stderr):  # Drivers may print.
        notes = examine(_load(config), progress=print)
    passed = all(note.level != "problem" for note in notes)
    if as_json:
        print_json({"verdict": "pass" if passed else "fail", "findings": list(map(asdict, notes))})
    else:
        _print(notes)
    raise typer.Exit(0 if passed else 1)


def _load(config: Path | None) -> "Station":
    """Reads the station. An error lists what is plugged in, as the fix is often a serial."""
    from rigd.config.station import load_station
    from rigd.plugins import Plugins
    from rigd.setup.attached import find_attached

    plugins = Plugins()
    try:
        plugins = Plugins(plugin_files(config))
        station = load_station(config)
        station.require_drivers(may_be_broken=True)
    except RigdError as error:
        attached = find_attached(plugins)
        listed = [f"  {one_line(line)}" for line in attached.lines() + attached.problems]
        raise RigdError(
            "\n".join([str(error), *(["Plugged in:", *listed] if listed else [])])
        ) from error
    return station


def _print(notes: "list[Note]") -> None:
    from rich.text import Text

    console = terminal()
    for note in notes:
        subject = f"{note.subject}: " if note.subject else ""
        level = Text(f"{note.level:<8}", STYLES[note.level])
        # Never wrapped, so that a command in a fix can be copied.
        console.print(level, f"{note.check:<9}", one_line(subject + note.message), soft_wrap=True)
    problems, warnings = (sum(n.level == level for n in notes) for level in ("problem", "warning"))
    console.print(f"\nProblems: {problems}. Warnings: {warnings}.")
