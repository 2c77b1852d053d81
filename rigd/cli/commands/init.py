import shlex
from pathlib import Path
from typing import Annotated

import typer

from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Station")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Also holds the store.")],
    sim: Annotated[bool, typer.Option("--sim", help="A simulated station.")] = False,
    replay: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Play a LeRobot dataset as live devices.")
    ] = None,
) -> None:
    """Write DIR/station.toml."""
    from rigd.config import templates
    from rigd.setup.simulated import create_simulated_station

    if sim == bool(replay):
        raise RigdError("Give one of --sim and --replay.")
    if replay:
        station = templates.create_station(folder, templates.replayed_station(replay))
    else:
        station = create_simulated_station(folder, templates.simulated_station())
    print(f"Wrote {station.file}. Next: rigd run --config {shlex.quote(str(station.file))}")
