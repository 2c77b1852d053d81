"""`rigd ls`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, tell
from rigd.cli.selecting import PANEL, StoreArgument, catalog_of, filtered
from rigd.daemon.logs import one_line

if TYPE_CHECKING:
    from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def ls(
    filters: "Filters",
    store: StoreArgument = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    saved: Annotated[
        bool | None, typer.Option("--saved/--refused", help="Only these.", rich_help_panel=PANEL)
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the newest.", rich_help_panel=PANEL)
    ] = None,
) -> None:
    """List episodes, saved and refused, oldest first."""
    from rigd.store import listing

    catalog = catalog_of(store, config)
    columns = listing.JSON_COLUMNS if as_json else listing.TEXT_COLUMNS
    batches = listing.batches(catalog, columns, filters, saved, last)
    if as_json:
        sys.stdout.writelines(listing.as_json(batches, catalog.place))
    letters = sum(sys.stdout.write(listing.as_text(rows, one_line)) for rows in batches)
    deletions = catalog.deletions(filters, saved)
    if not (as_json or letters or deletions):
        is_filtered = catalog.days() and (filters.columns or saved is not None)
        tell("No episode fits those filters." if is_filtered else "There are no episodes yet.")
    for note in (*catalog.index.problems, *deletions):
        tell(note)
