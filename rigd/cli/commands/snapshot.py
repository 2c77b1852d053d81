"""`rigd snapshot`."""

import math
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import PeopleOption, StoreArgument, catalog_of, filtered_for_training
from rigd.errors import RigdError
from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="The fleet")
@filtered_for_training
def snapshot(
    filters: Filters,
    store: StoreArgument = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="By default the time.")
    ] = None,
    split: Annotated[
        str, typer.Option(metavar="SHARES", help="Of train, validation and test.")
    ] = "80,10,10",
    with_people: PeopleOption = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze a selection with its checksums and labels, split by shift."""
    from rigd.store.snapshots import SPLITS, freeze, key_of

    shares = dict(zip(SPLITS, _shares(split, len(SPLITS)), strict=True))
    catalog = catalog_of(store, config)
    selection = catalog.for_training(filters, with_people=with_people)
    for note in selection.notes:
        tell(note)
    name = name or f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    frozen = freeze(catalog.store, name, selection.episodes, shares)
    counts = dict.fromkeys(SPLITS, 0) | Counter(member.split for member in frozen.episodes)
    address = catalog.store.address(key_of(name))
    for empty in (key for key in SPLITS if shares[key] and not counts[key]):
        tell(f"The {empty} split is empty: a shift is never divided, and there are too few.")
    if as_json:
        print_json({"name": name, "path": address, "sha256": frozen.sha256, "splits": counts})
    else:
        print(address)
        tell(f"{', '.join(f'{n} {key}' for key, n in counts.items())}. Hash {frozen.sha256}.")


def _shares(text: str, count: int) -> list[float]:
    try:
        shares = [float(part.strip(" %")) for part in text.replace("/", ",").split(",")]
    except ValueError:
        shares = []
    if len(shares) != count or min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise RigdError(f"--split: '{text}' is not three shares. Write it like 80,10,10.")
    return shares
