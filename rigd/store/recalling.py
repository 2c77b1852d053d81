"""Making a recall, and finding what it reaches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rigd.errors import RigdError, did_you_mean
from rigd.store.backends import Folder, StoreBackend, documents_in
from rigd.store.backends.backend import UnreachableError
from rigd.store.catalog import Catalog
from rigd.store.erasure import quarantine
from rigd.store.erasure.erase import Erasure, erase_everywhere
from rigd.store.erasure.near_misses import is_near, near_misses
from rigd.store.erasure.unfinished import unfinished_under
from rigd.store.heartbeat import heartbeats_by_key
from rigd.store.index.rows import CRITERIA, covered
from rigd.store.offload_log import copies_of
from rigd.store.recalls import Recall
from rigd.store.records import withdrawals_in
from rigd.store.snapshots import read_snapshot
from rigd.store.store import Store
from rigd_calib.model import HASH_DIGITS

NAMED = ("calibration", "station", "consent")
SHORTEST_HASH = 6


@dataclass(frozen=True)
class Reach:
    recall: Recall
    episodes: list[str]
    snapshots: dict[str, int]  # How many of them each holds.
    hints: list[str]  # On criteria that fit nothing.
    cautions: list[str]
    misses: list[str]  # On episodes that may rest on the same consent.


def reach_of(recall: Recall, catalogs: list[Catalog]) -> Reach:
    columns = ["id", *CRITERIA]
    rows = pa.concat_tables(
        table
        for catalog in catalogs
        for table in (catalog.rows(columns), catalog.deleted_rows(columns))
    )
    known = {name: set(pc.unique(rows[name]).drop_null().to_pylist()) for name in NAMED}
    if recall.calibration:
        whole = _whole_hash(recall.calibration, known["calibration"])
        recall = recall.model_copy(update={"calibration": whole})
    ids = set(rows["id"].filter(covered(recall, rows)).to_pylist())
    for store in (Store(each.place.root) for each in catalogs if isinstance(each.place, Folder)):
        ids.update(unfinished_under(store, recall))
    held, cautions = {}, list(_similar_stations(recall, known["station"]))
    for place in (catalog.place for catalog in catalogs):
        for key in documents_in(place, "snapshots"):
            try:
                snapshot = read_snapshot(place, key)
            except UnreachableError:
                raise
            except RigdError as error:
                cautions.append(f"{error} It may hold some of them.")
                continue
            if count := len(ids & snapshot.members.keys()):
                held[snapshot.name] = count
    hints = [
        f"No episode has the {name} '{typed}'. "
        + (did_you_mean(typed, known[name]) if known[name] else "None has any.")
        for name in NAMED
        if (typed := getattr(recall, name)) is not None
        and not any(recall.fits(name, each) for each in known[name])
    ]
    misses = near_misses([catalog.place for catalog in catalogs], recall)
    return Reach(recall, sorted(ids), held, hints, cautions, misses)


def _similar_stations(recall: Recall, known: set[str]) -> Iterator[str]:
    for other in sorted(known - {recall.station}):
        if recall.station and is_near(recall.station, other):
            yield f"Some episodes have the station '{other}'. They need a recall of their own."


def _whole_hash(typed: str, known: Collection[str]) -> str:
    start = typed.strip().lower()
    fitting = [name for name in known if len(start) >= SHORTEST_HASH and name.startswith(start)]
    if len(fitting) > 1:
        raise RigdError(f"'{typed}' begins {len(fitting)} calibrations' hashes. Give more of it.")
    if not fitting and len(start) != HASH_DIGITS:
        hint = did_you_mean(start, known) if known else "None has any."
        raise RigdError(f"No episode has the calibration '{typed}'. Give its whole hash. {hint}")
    return fitting[0] if fitting else start


def issue(place: StoreBackend, recall: Recall) -> None:
    place.write(recall.key, recall.model_dump_json(exclude_none=True).encode())


def withdraw(reach: Reach, places: Sequence[StoreBackend]) -> list[str]:
    """Issues it in a store and its destination, and erases if it says so. Returns problems."""
    recall, store, problems = reach.recall, places[0], []
    issue(store, recall)
    for destination in places[1:]:
        try:
            issue(destination, recall)
        except (UnreachableError, OSError) as error:
            problems.append(f"{destination.address()} does not have the recall: {error}")
    is_known = bool(reach.episodes)
    if recall.erase:
        if recall in quarantine.waiting_in(store):
            quarantine.release(store, recall.id)
        erasure = erase_everywhere(places, recall)
        problems += [*erasure.problems, *erasure.doubts]
        problems += _other_copies(places, recall, erasure.episodes)
        problems += _other_stations(store, recall, erasure)
        is_known = erasure.is_known
    if recall.consent and not is_known:
        problems.append(
            f"Nothing here has the consent '{recall.consent}', so check the reference. "
            "The recall holds for whatever arrives with it."
        )
    return problems


def _other_copies(places: Sequence[StoreBackend], recall: Recall, ids: set[str]) -> list[str]:
    store = places[0]
    same = [each.key for each in withdrawals_in(store, recall)]
    copies = copies_of(store.root, ids, same) if isinstance(store, Folder) else set()
    return [
        f"Episodes were also copied to {address}. Erase them there: rigd offload {address}"
        for address in sorted(copies - {place.address() for place in places})
    ]


def _other_stations(store: StoreBackend, recall: Recall, erasure: Erasure) -> Iterator[str]:
    """A sentence on each that recorded under the consent, and has not said that it is erased."""
    same = {each.id for each in withdrawals_in(store, recall) if each.is_like(recall)}
    own = heartbeats_by_key(store) if store.names("offload") else {}
    for place, held in erasure.holdings.items():
        for key, beat in heartbeats_by_key(place).items():
            has_part = beat.station in held.stations or same & {*beat.erasures_waiting}
            if has_part and key not in own and not same & {*beat.erasures_finished}:
                yield (
                    f"The station {beat.station} has not said that it erased its own. Its offloads "
                    "do that within a week. To be sooner, run there: rigd offload; "
                    f"rigd recall --confirm {recall.id}; rigd offload"
                )
