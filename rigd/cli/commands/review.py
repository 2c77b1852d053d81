from typing import Annotated

import typer

from rigd.cli.commands.console import LOOPBACK, HostOption, PortOption
from rigd.cli.common import ConfigOption
from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
def review(
    store: Annotated[
        str | None, typer.Argument(help="A folder or s3://BUCKET/FOLDER. By default the station's.")
    ] = None,
    port: PortOption = 8471,
    host: HostOption = LOOPBACK,
    config: ConfigOption = None,
) -> None:
    """Play and label a store's episodes in a browser. It needs no daemon."""
    from rigd.config.location import DEFAULT_FILE, find_store
    from rigd.console.server import serve
    from rigd.store.catalog import open_store
    from rigd.store.store import SHELVES

    place = open_store(store or str(find_store(config)), config)
    names = {*place.names("")}
    if store and not names & {*SHELVES, "shifts", DEFAULT_FILE.name}:
        raise RigdError(f"{store} is not a store. Give the folder that holds episodes/.")
    serve(place, None, host, port)
