"""`rigd review`."""

from typing import Annotated

import typer

from rigd.cli.commands.console import LOOPBACK, HostOption, PortOption
from rigd.cli.common import ConfigOption
from rigd.cli.selecting import filtered
from rigd.errors import RigdError
from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def review(
    filters: Filters,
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
    from rigd.store.catalog import Catalog
    from rigd.store.opening import open_backend
    from rigd.store.store import SHELVES, Store

    opened = Store(open_backend(store or str(find_store(config)), config))
    names = {*opened.backend.names("")}
    if store and not names & {*SHELVES, "shifts", DEFAULT_FILE.name}:
        raise RigdError(f"{store} is not a store. Give the folder that holds episodes/.")
    serve(opened, Catalog(opened).resolved(filters), host, port, is_live=False)
