"""`rigd ls`."""

import sys

import typer

from rigd.cli.common import ConfigOption, JsonOption, tell
from rigd.cli.selecting import StoreArgument, catalog_of, filtered
from rigd.daemon.logs import one_line
from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def ls(
    filters: Filters,
    store: StoreArgument = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List episodes, saved and refused, oldest first."""
    from rigd.store import listing

    catalog = catalog_of(store, config)
    columns = listing.JSON_COLUMNS if as_json else listing.TEXT_COLUMNS
    batches = listing.batches(catalog, columns, filters)
    if as_json:
        sys.stdout.writelines(listing.as_json(batches, catalog.store))
    letters = sum(sys.stdout.write(listing.as_text(rows, one_line)) for rows in batches)
    notes = catalog.notes(filters)
    if not (as_json or letters or notes):
        is_filtered = catalog.days() and filters.row_tests
        tell("No episode fits those filters." if is_filtered else "There are no episodes yet.")
    for note in notes:
        tell(note)
