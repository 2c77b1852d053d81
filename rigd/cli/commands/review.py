"""`rigd review`."""

import typer

from rigd.cli.commands.console import LOOPBACK, HostOption, PortOption
from rigd.cli.common import ConfigOption
from rigd.cli.selecting import StoreArgument, catalog_of, filtered
from rigd.errors import RigdError
from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def review(
    filters: Filters,
    store: StoreArgument = None,
    port: PortOption = 8471,
    host: HostOption = LOOPBACK,
    config: ConfigOption = None,
) -> None:
    """Play and label a store's episodes in a browser. It needs no daemon."""
    from rigd.console.server import serve

    catalog = catalog_of(store, config)
    if store and not catalog.store.backend.names(""):
        raise RigdError(f"{store} is not a store. Give the folder that holds episodes/.")
    if catalog.snapshot:
        filters = Filters(id=frozenset(catalog.rows(["id"], filters)["id"].to_pylist()))
    serve(catalog.store, catalog.resolved(filters), host, port, is_live=False)
