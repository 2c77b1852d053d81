import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, terminal
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.setup.doctor.notes import Note

app = typer.Typer()
STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


@app.command(rich_help_panel="Station")
def doctor(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Check the machine and every device together, and name each fix."""
    from rigd.config.station import load_station
    from rigd.daemon.logs import one_line
    from rigd.setup.attached import find_attached
    from rigd.setup.doctor.examine import examine

    if sys.platform != "linux":
        raise RigdError("Recording needs Linux. Episodes can be read and audited anywhere.")
    try:
        station = load_station(config)
    except RigdError as error:
        # The fix is often a serial number or a port.
        attached = find_attached()
        listed = [f"  {one_line(line)}" for line in attached.lines() + attached.problems]
        raise RigdError(
            "\n".join([str(error), *(["Plugged in:", *listed] if listed else [])])
        ) from error
    notes = examine(station, progress=lambda text: print(text, file=sys.stderr))
    passed = all(note.level != "problem" for note in notes)
    if as_json:
        print_json({"verdict": "pass" if passed else "fail", "findings": list(map(asdict, notes))})
    else:
        _print(notes)
    raise typer.Exit(0 if passed else 1)


def _print(notes: "list[Note]") -> None:
    from rich.text import Text

    from rigd.daemon.logs import one_line

    console = terminal()
    for note in notes:
        subject = f"{note.subject}: " if note.subject else ""
        level = Text(f"{note.level:<8}", STYLES[note.level])
        # Never wrapped, so that a command in a fix can be copied.
        console.print(level, f"{note.check:<9}", one_line(subject + note.message), soft_wrap=True)
    problems, warnings = (sum(n.level == level for n in notes) for level in ("problem", "warning"))
    console.print(f"\nProblems: {problems}. Warnings: {warnings}.")
