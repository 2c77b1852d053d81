from pathlib import Path
from typing import Annotated

import typer

from rigd.cli.commands.console import LOOPBACK, HostOption, PortOption
from rigd.cli.common import ConfigOption
from rigd.errors import RigdError

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
def review(
    store: Annotated[Path | None, typer.Argument(help="By default the station's.")] = None,
    port: PortOption = 8471,
    host: HostOption = LOOPBACK,
    config: ConfigOption = None,
) -> None:
    """Play and label a store's episodes in a browser. It needs no daemon."""
    from rigd.config.location import DEFAULT_FILE, find_store
    from rigd.console.server import serve
    from rigd.episode.store import SHELVES, Store

    if store and any((store / shelf).is_dir() for shelf in SHELVES):
        root = store.resolve()
    elif store is None or (store / DEFAULT_FILE).is_file():
        root = find_store(store or config)
    else:
        raise RigdError(f"{store} is not a store. Give the folder that holds episodes/.")
    serve(Store(root), host, port, live=False)
