"""`rigd recall`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import (
    ByOption,
    StoreArgument,
    author,
    catalog_of,
    check_reason,
    check_text,
    progress,
)
from rigd.daemon.logs import one_line
from rigd.errors import RefusedError, RigdError

if TYPE_CHECKING:
    from rigd.store.catalog import Catalog
    from rigd.store.recalling import RecallReach
    from rigd.store.recalls import Recall

app = typer.Typer()


def _criterion(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(
        metavar=metavar, help=text, rich_help_panel="Which (all must hold)", **limits
    )


@app.command(rich_help_panel="The fleet")
def recall(
    store: StoreArgument = None,
    calibration: Annotated[str | None, _criterion("HASH", "Or its beginning.")] = None,
    station: Annotated[str | None, _criterion("NAME", "Recorded there.")] = None,
    rig_revision: Annotated[
        int | None, _criterion("N", "Needs --station.", min=0, max=10**9)
    ] = None,
    since: Annotated[str | None, _criterion("TIME", "A UTC day, or a time.")] = None,
    until: Annotated[str | None, _criterion("TIME", "By default now, but for consent.")] = None,
    consent: Annotated[str | None, _criterion("REFERENCE", "It was withdrawn.")] = None,
    also_operator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --consent: their takes that name no consent too."),
    ] = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Kept with the recall.")] = "",
    by: ByOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it covers.")] = False,
    erase: Annotated[bool, typer.Option("--erase", help="With --consent: every copy.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing, even if none fits.")] = False,
    lift: Annotated[str | None, typer.Option(metavar="ID", help="Undo this recall.")] = None,
    confirm: Annotated[
        str | None, typer.Option(metavar="ID", help="Carry out this erasure, which waits.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep episodes out of all later exports. With no criteria, list the recalls in force."""
    from rigd.episode.ids import new_id
    from rigd.fleet.withdrawal import withdraw
    from rigd.store.filters import Filters, moment
    from rigd.store.recalling import quarantined, reach_of
    from rigd.store.recalls import Recall, stand_in
    from rigd.store.relabel import MOST_NAME_LETTERS, check_length

    check_reason(why)
    check_text(calibration, station, consent, also_operator)
    for name in (calibration, station, consent, also_operator):
        check_length("A name", name, MOST_NAME_LETTERS)
    if consent is not None and not (consent := consent.strip()):
        raise RigdError("--consent is empty. Give the reference that was withdrawn.")
    if also_operator and not consent:
        raise RigdError("--also-operator widens a withdrawn consent. Add --consent.")
    if erase and not consent:
        raise RigdError("Only a withdrawn consent erases episodes. Add --consent.")
    if rig_revision is not None and not station:
        raise RigdError("Each station counts its own revisions. Add --station.")
    now = datetime.now(UTC)
    blank = Recall(format_version=1, id=new_id(now), at=now, by=author(by), why=why)
    span = Filters(since=moment(since, "--since"), before=moment(until, "--until", end=True))
    criteria = {
        "calibration": calibration,
        "station": station,
        "rig_revision": rig_revision,
        "consent": consent,
        "also_operator": also_operator and stand_in(also_operator),
        "since": span.since,
        "before": span.before,
    }
    if lift or (not confirm and all(value is None for value in criteria.values())):
        _list_or_lift(catalog_of(store, config), blank, None if dry_run else lift, as_json)
        return
    if until is None and (consent, calibration, rig_revision) == (None, None, None):
        criteria["before"] = now  # Or all that the station ever records would be recalled.
    catalogs, unreached = _stores_to_reach(store, config, bool(consent or confirm))
    wanted = blank.model_copy(update=criteria | {"erase": erase})
    if confirm:
        waiting = {each.id: each for each in quarantined(catalogs[0].store)}
        if confirm.strip() not in waiting:
            raise RigdError(f"No erasure '{confirm}' waits here. List them with `rigd recall`.")
        wanted = waiting[confirm.strip()]
    reach = reach_of(wanted, catalogs)
    is_repeated = erase and any(each.erase for each in catalogs[0].store.withdrawals(wanted))
    if not (reach.episodes or yes or confirm or is_repeated):
        hints = " ".join(reach.hints) or f"No episode in {catalogs[0].store.address()} fits."
        raise RigdError(f"{hints} For episodes that are elsewhere or still to come, add --yes.")
    for caution in reach.cautions:
        tell(caution)
    if reach.recall.erase and not (dry_run or yes):
        _ask_to_erase(reach, catalogs)
    problems = list(reach.misses)
    if not dry_run:
        problems += [*unreached, *withdraw(reach, [catalog.store for catalog in catalogs])]
    _print_reach(reach, problems, dry_run, as_json)
    raise typer.Exit(1 if problems and not dry_run else 0)


def _stores_to_reach(
    store: str | None, config: Path | None, is_withdrawal: bool
) -> tuple[list["Catalog"], list[str]]:
    """The stores that a recall is issued in, and a sentence on one that cannot be reached.

    A withdrawal on a station reaches its destination at once, and other recalls by an offload.
    """
    from rigd.fleet.offload.destination import check_mounted, own_destination
    from rigd.store.catalog import Catalog

    catalogs = [Catalog(catalog_of(store, config).store, None, progress)]
    own = catalogs[0].store
    if store and not (catalogs[0].days() or {*own.backend.names("")} & {"stations", "shifts"}):
        raise RigdError(f"{own.address()} has no episodes and no stations. Check its name.")
    try:
        if is_withdrawal and (destination := own_destination(own, config)):
            check_mounted(destination)
            destination.recalls()
            catalogs.append(Catalog(destination, None, progress))
    except (RigdError, OSError) as error:
        return catalogs, [f"The destination is not reached until the next offload. {error}"]
    return catalogs, []


def _ask_to_erase(reach: "RecallReach", catalogs: list["Catalog"]) -> None:
    places = " and ".join(catalog.store.address() for catalog in catalogs)
    tell(f"Episodes to erase for good from {places}: {len(reach.episodes)}. Type 'erase' to go on:")
    if sys.stdin.readline().strip().lower() != "erase":
        raise RefusedError("Nothing was recalled or erased. In a script, add --yes.")


def _print_reach(reach: "RecallReach", problems: list[str], dry_run: bool, as_json: bool) -> None:
    erases = reach.recall.erase and not dry_run
    for problem in problems:
        tell(one_line(problem))
    if as_json:
        made = None if dry_run else reach.recall.id
        held = {"episodes": reach.episodes, "snapshots": reach.snapshots}
        print_json({"id": made, **held, "erased": erases, "problems": problems})
        return
    title = "This would cover" if dry_run else f"Recall {reach.recall.id} covers"
    covered = f"{len(reach.episodes)} episode{'s' * (len(reach.episodes) != 1)}"
    print(f"{title} {covered}{', now erased' if erases and not problems else ''}.")
    for name, count in reach.snapshots.items():
        print(one_line(f"The snapshot {name} holds {count} of them."))
    if reach.episodes:
        print("Exports that were made earlier still hold theirs. Delete or remake those.")
    if problems and not dry_run:
        print("The withdrawal is not complete.")


def _list_or_lift(catalog: "Catalog", blank: "Recall", lift: str | None, as_json: bool) -> None:
    from rigd.store.recalling import issue, quarantined

    waiting = {recall.id for recall in quarantined(catalog.store)}
    if lift:
        if lift not in waiting | {each.id for each in catalog.store.recalls() if not each.erase}:
            raise RigdError(f"No recall '{lift}' can be lifted. List them with `rigd recall`.")
        issue(catalog.store, blank.model_copy(update={"lifts": lift}))
    recalls = [r.model_dump(mode="json", exclude_none=True) for r in catalog.store.recalls()]
    if as_json:
        print_json(recalls)
        return
    for each in recalls:
        shown = (
            f"{k} {v}" for k, v in each.items() if v and k not in ("format_version", "id", "at")
        )
        waits = "  (waits for --confirm or --lift)" if each["id"] in waiting else ""
        print(one_line(f"{each['id']}  {', '.join(shown)}{waits}"))
    if not recalls:
        tell("No recall is in force.")
