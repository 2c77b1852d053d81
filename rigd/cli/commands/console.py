"""`rigd console`."""

from typing import Annotated

import typer

from rigd.cli.common import ConfigOption

app = typer.Typer()

LOOPBACK = "127.0.0.1"
HostOption = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="Any but loopback needs a token in RIGD_CONSOLE_TOKEN."),
]
PortOption = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]


@app.command(rich_help_panel="Station")
def console(
    port: PortOption = 8470, host: HostOption = LOOPBACK, config: ConfigOption = None
) -> None:
    """Serve the web console: Record, Shift check and Review."""
    from rigd.config.location import find_store
    from rigd.console.server import serve
    from rigd.store.filters import Filters
    from rigd.store.store import Store

    serve(Store(find_store(config)), Filters(), host, port, is_live=True)
