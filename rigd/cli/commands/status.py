from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json
from rigd.cli.status_text import status_lines
from rigd.daemon.client import Client
from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Station")
def status(
    config: ConfigOption = None,
    as_json: JsonOption = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay on screen, and take keys in place of a pedal.")
    ] = False,
) -> None:
    """Show the state, each camera's skew, and the last verdict."""
    client = Client.of_station(config)
    if as_json and watch:
        raise RigdError("--json prints one value and --watch stays on screen. Use one of them.")
    if as_json:
        print_json(client.status())
    elif watch:
        from rigd.cli.watch import watch_station

        watch_station(client)
    else:
        print("\n".join(status_lines(client.status())))
