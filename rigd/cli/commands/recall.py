"""`rigd recall`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import ByOption, StoreArgument, author, catalog_of, check_text, progress
from rigd.daemon.logs import one_line
from rigd.errors import RefusedError, RigdError

if TYPE_CHECKING:
    from rigd.fleet.catalog import Catalog
    from rigd.fleet.recalls import Reach
    from rigd.fleet.records import Recall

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
    why: Annotated[str, typer.Option(metavar="TEXT", help="Kept with the recall.")] = "",
    by: ByOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it covers.")] = False,
    erase: Annotated[bool, typer.Option("--erase", help="With --consent: every copy.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing, even if none fits.")] = False,
    lift: Annotated[str | None, typer.Option(metavar="ID", help="Undo this recall.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep episodes out of all later exports. With no criteria, list the recalls in force."""
    from rigd.episode.store import new_id
    from rigd.fleet.filters import Filters, moment
    from rigd.fleet.recalls import issue, reach_of
    from rigd.fleet.records import Recall

    check_text(calibration, station, consent, why)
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
        "since": span.since,
        "before": span.before,
    }
    if lift or all(value is None for value in criteria.values()):
        _list_or_lift(catalog_of(store, config), blank, None if dry_run else lift, as_json)
        return
    if until is None and (consent, calibration, rig_revision) == (None, None, None):
        criteria["before"] = now  # Or all that the station ever records would be recalled.
    catalogs = _copies(store, config, erase)
    reach = reach_of(blank.model_copy(update=criteria | {"erase": erase}), catalogs)
    if not reach.episodes and not yes:
        hints = " ".join(reach.hints) or f"No episode in {catalogs[0].place.address()} fits."
        raise RigdError(f"{hints} For episodes that are elsewhere or still to come, add --yes.")
    for caution in reach.cautions:
        tell(caution)
    if not dry_run:
        if erase and not yes:
            _confirm(reach, catalogs)
        for catalog in catalogs:
            issue(catalog.place, reach.recall)
    _finish(reach, catalogs, dry_run, as_json)


def _copies(store: str | None, config: Path | None, erase: bool) -> list["Catalog"]:
    """An erasure on a station reaches its destination at once, and other recalls by an offload."""
    from rigd.config.station import load_station
    from rigd.fleet.catalog import Catalog
    from rigd.fleet.offload.destination import check_mounted, destination_of

    catalogs = [Catalog(catalog_of(store, config).place, None, progress)]
    place = catalogs[0].place
    if store and not (catalogs[0].days() or place.names("stations")):
        raise RigdError(f"{place.address()} has no episodes and no stations. Check its name.")
    if erase and store is None and (destination := destination_of(load_station(config))):
        check_mounted(destination)
        catalogs.append(Catalog(destination, None, progress))
    return catalogs


def _confirm(reach: "Reach", catalogs: list["Catalog"]) -> None:
    places = " and ".join(catalog.place.address() for catalog in catalogs)
    tell(f"Episodes to erase for good from {places}: {len(reach.episodes)}.")
    tell("Each station erases its own at its next offload. Type 'erase' to go on:")
    if sys.stdin.readline().strip().lower() != "erase":
        raise RefusedError("Nothing was recalled or erased. In a script, add --yes.")


def _finish(reach: "Reach", catalogs: list["Catalog"], dry_run: bool, as_json: bool) -> None:
    from rigd.fleet.recalls import erase_covered

    erases = reach.recall.erase and not dry_run
    # Before the erasure, so that a take that is filed meanwhile is not missed by both.
    unfinished = _unfinished(reach.recall, catalogs) if erases else []
    for catalog in catalogs if erases else ():
        erase_covered(catalog.place, reach.recall)
    for address in _other_copies(catalogs) if erases else ():
        tell(f"Episodes were also copied to {address}. Erase them there: rigd offload {address}")
    problems = unfinished + [
        f"{problem} It may be covered."
        for index in (catalog.index for catalog in catalogs)
        for problem in index.problems
        if problem not in index.label_problems
    ]
    for problem in problems:
        tell(problem)
    if as_json:
        made = None if dry_run else reach.recall.id
        held = {"episodes": reach.episodes, "snapshots": reach.snapshots}
        print_json({"id": made, **held, "erased": erases})
    else:
        title = "This would cover" if dry_run else f"Recall {reach.recall.id} covers"
        covered = f"{len(reach.episodes)} episode{'s' * (len(reach.episodes) != 1)}"
        print(f"{title} {covered}{', now erased' if erases else ''}.")
        if unfinished:
            print(f"Unfinished takes that it covers, and that are not erased: {len(unfinished)}.")
        for name, count in reach.snapshots.items():
            print(one_line(f"The snapshot {name} holds {count} of them."))
        if reach.episodes:
            print("Exports that were made earlier still hold theirs. Delete or remake those.")
    raise typer.Exit(1 if erases and problems else 0)


def _unfinished(recall: "Recall", catalogs: list["Catalog"]) -> list[str]:
    from rigd.episode.store import Store
    from rigd.fleet.places import Folder
    from rigd.fleet.recalls import unfinished_under

    stores = (Store(each.place.root) for each in catalogs if isinstance(each.place, Folder))
    return [text for store in stores for text in unfinished_under(store, recall)]


def _other_copies(catalogs: list["Catalog"]) -> list[str]:
    from rigd.fleet.offload.ledger import destinations_of
    from rigd.fleet.places import Folder

    store, reached = catalogs[0].place, {catalog.place.address() for catalog in catalogs}
    return sorted(destinations_of(store.root) - reached) if isinstance(store, Folder) else []


def _list_or_lift(catalog: "Catalog", blank: "Recall", lift: str | None, as_json: bool) -> None:
    from rigd.fleet.recalls import issue
    from rigd.fleet.records import recalls_in

    if lift:
        if lift not in {recall.id for recall in recalls_in(catalog.place) if not recall.erase}:
            raise RigdError(f"No recall '{lift}' can be lifted. List them with `rigd recall`.")
        issue(catalog.place, blank.model_copy(update={"lifts": lift}))
    recalls = [r.model_dump(mode="json", exclude_none=True) for r in recalls_in(catalog.place)]
    if as_json:
        print_json(recalls)
        return
    for each in recalls:
        shown = (
            f"{k} {v}" for k, v in each.items() if v and k not in ("format_version", "id", "at")
        )
        print(one_line(f"{each['id']}  {', '.join(shown)}"))
    if not recalls:
        tell("No recall is in force.")
