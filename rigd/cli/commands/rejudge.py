"""`rigd rejudge`, which judges stored episodes again."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.cli.common import ConfigOption, JsonOption, PluginFiles, plugins_for, print_json, tell
from rigd.cli.selecting import (
    ByOption,
    StoreArgument,
    author,
    catalog_of,
    check_reason,
    filtered,
    progress,
)
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.config.station import Station
    from rigd.gates.rules import GateTables
    from rigd.plugins import Plugins
    from rigd.store.filters import Filters
    from rigd.store.rejudge import VerdictChange

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def rejudge(
    filters: "Filters",
    store: StoreArgument = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the new verdicts.")] = False,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Needed with --apply.")] = "",
    by: ByOption = None,
    plugin: PluginFiles = None,
    drop_gate: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Forget what a gate found whose plugin is gone."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run today's gates and limits on the stored evidence, and show what would change."""
    from rigd.config.station import load_station
    from rigd.gates.plugin_gates import PluginGates
    from rigd.store.judging import Limits
    from rigd.store.rejudge import Rejudging

    check_reason(why)
    if apply and not why.strip():
        raise RigdError('Say why the limits were wrong: add --why "...".')
    station, catalog = load_station(config), catalog_of(store, config)
    if store and not filters.station:
        filters = replace(filters, station=[station.name])
        tell(f"These are the limits of {station.name}. Use them for others with --station.")
    plugins = plugins_for(plugin, config)
    cards = _card_tables(station, plugins)
    limits = Limits(station.preset, station.gates, cards, tuple(drop_gate or ()))
    with PluginGates(plugins) as plugin_gates:
        work = Rejudging(catalog, limits, plugin_gates, why, author(by) if apply else None, tell)
        found = list(map(_described, work.changes(filters, progress)))
    for note in (*catalog.notes(filters), *work.problems):
        tell(note)
    for name, count in work.kept.items():
        tell(
            f"'{name}' is not loaded, so what it found in {count} of the episodes still counts. "
            f"Give its file with --plugin, or forget it with --drop-gate {name}."
        )
    if as_json:
        print_json(
            {"judged": work.selected - len(work.problems), "applied": apply, "changes": found}
        )
        return
    for each in found:
        print(_line(each))
    counted = f"{len(found)} of {work.selected} episodes"
    if apply:
        print(f"{counted} have a new revision.")
    else:
        print(f"{counted} would change." + (' Write that with --apply --why "...".' * bool(found)))


def _card_tables(station: "Station", plugins: "Plugins") -> dict[str, "GateTables"]:
    from rigd.shift.cards.deck import DeckReader, cards_folder

    if station.cards is None:
        return {}
    deck = DeckReader(cards_folder(station), plugins).read()
    for problem in deck.problems:
        tell(problem)
    return {card_id: card.gates for card_id, card in deck.cards.items()}


def _described(change: "VerdictChange") -> dict[str, Any]:
    keys = ("name", "stream", "previous_effect", "effect")
    return {
        "id": change.episode.id,
        "was_saved": change.revision.previous.saved,
        "saved": change.revision.verdict.saved,
        "gates": [dict(zip(keys, effect, strict=True)) for effect in change.effects],
    }


def _line(change: dict[str, Any]) -> str:
    old, new = ("saved" if change[key] else "refused" for key in ("was_saved", "saved"))
    gates = (
        f"{' of '.join(filter(None, (g['name'], g['stream'])))}: "
        f"{g['previous_effect']} to {g['effect']}"
        for g in change["gates"]
    )
    return (
        f"{change['id']}  {f'still {new}' if old == new else f'now {new}':13}  {'; '.join(gates)}"
    )
