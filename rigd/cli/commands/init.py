import shlex
from pathlib import Path
from typing import Annotated

import typer

from rigd.cli.common import PluginFiles
from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Station")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Also holds the store.")],
    sim: Annotated[bool, typer.Option("--sim", help="A simulated station.")] = False,
    replay: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Play a LeRobot dataset as live devices.")
    ] = None,
    plugin: PluginFiles = None,
) -> None:
    """Write DIR/station.toml, by default from the devices that are plugged in."""
    from rigd.setup import templates

    if sum(map(bool, (sim, replay, plugin))) > 1:
        raise RigdError("Give only one of --sim, --replay and --plugin.")
    if replay:
        station = templates.create_station(folder, templates.replayed_station(replay))
    elif sim:
        station = templates.create_simulated_station(folder, templates.simulated_station())
    else:
        from rigd.plugins import Plugins
        from rigd.setup.new_station.create import create_from_devices
        from rigd.setup.new_station.dialogue import Dialogue

        plugins = Plugins(tuple(dict.fromkeys(file.resolve() for file in plugin or ())))
        station = create_from_devices(folder, plugins, Dialogue())
    command = "run" if sim or replay else "doctor"
    print(f"Wrote {station.file}. Next: rigd {command} --config {shlex.quote(str(station.file))}")
