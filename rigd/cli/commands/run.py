from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, tell
from rigd.errors import RefusedError

app = typer.Typer()


@app.command(rich_help_panel="Station")
def run(
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also start the console, and teleoperation where it may move."),
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The console's, with --all.")
    ] = 8470,
    config: ConfigOption = None,
) -> None:
    """Run the station's daemon, until Ctrl-C."""
    from rigd.config.station import load_station
    from rigd.daemon import supervisor
    from rigd.setup.service import companions

    station = load_station(config)
    station.require_drivers()
    try:
        supervisor.run(
            station, companions.console_and_teleop(station, port, tell) if everything else None
        )
    except OSError as error:
        # Not the status of bad input, after which systemd leaves the station down.
        raise RefusedError(f"The daemon failed: {error}. Start it again.") from error
