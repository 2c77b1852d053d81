"""Finding what a recall reaches, issuing it, and holding an erasure in quarantine."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from rigd.errors import RigdError, did_you_mean
from rigd.store.catalog import Catalog
from rigd.store.erasure.near_misses import is_near, near_misses
from rigd.store.erasure.unfinished import unfinished_under
from rigd.store.index.rows import CRITERIA, covered, ever
from rigd.store.recalls import QUARANTINE, Recall
from rigd.store.snapshots import parse_snapshot
from rigd.store.store import Store
from rigd_calib.model import HASH_DIGITS

NAMED = ("calibration", "station", "consent")
SHORTEST_HASH = 6
QUARANTINE_TIME = timedelta(days=7)


@dataclass(frozen=True)
class RecallReach:
    """What a recall covers, and what its author should know before it is issued."""

    recall: Recall
    episodes: list[str]
    snapshots: dict[str, int]  # How many of them each holds.
    hints: list[str]  # On criteria that fit nothing.
    cautions: list[str]
    misses: list[str]  # On episodes that may rest on the same consent.


def reach_of(recall: Recall, catalogs: list[Catalog]) -> RecallReach:
    columns = ["id", *CRITERIA]
    rows = pa.concat_tables(
        table
        for catalog in catalogs
        for table in (catalog.rows(columns), catalog.deleted_rows(columns))
    )
    known = {name: set(pc.unique(rows[name]).drop_null().to_pylist()) for name in NAMED}
    known["consent"], stores = ever(rows, "consent"), [each.store for each in catalogs]
    if recall.calibration:
        whole = _whole_hash(recall.calibration, known["calibration"])
        recall = recall.model_copy(update={"calibration": whole})
    ids = set(rows["id"].filter(covered(recall, rows)).to_pylist())
    for store in (store for store in stores if store.is_folder):
        ids.update(unfinished_under(store, recall))
    held, cautions = {}, []
    for other in sorted(known["station"] - {recall.station}):
        if recall.station and is_near(recall.station, other):
            cautions.append(f"Some episodes have the station '{other}'. Recall them separately.")
    for store in stores:
        for key in store.documents("snapshots"):
            content = store.backend.read(key)
            try:
                snapshot = parse_snapshot(content, store.address(key))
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
    return RecallReach(recall, sorted(ids), held, hints, cautions, near_misses(stores, recall))


def _whole_hash(typed: str, known: Collection[str]) -> str:
    start = typed.strip().lower()
    fitting = [name for name in known if len(start) >= SHORTEST_HASH and name.startswith(start)]
    if len(fitting) > 1:
        raise RigdError(f"'{typed}' begins {len(fitting)} calibrations' hashes. Give more of it.")
    if not fitting and len(start) != HASH_DIGITS:
        hint = did_you_mean(start, known) if known else "None has any."
        raise RigdError(f"No episode has the calibration '{typed}'. Give its whole hash. {hint}")
    return fitting[0] if fitting else start


def issue(store: Store, recall: Recall) -> None:
    store.backend.write(recall.key, recall.model_dump_json(exclude_none=True).encode())


def quarantine(store: Store, recall_id: str) -> None:
    """Make an erasure wait. Anyone who can write to a destination can put one there."""
    store.backend.write(f"{QUARANTINE}/{recall_id}", datetime.now(UTC).isoformat().encode())


def release(store: Store, recall_id: str) -> None:
    """End an erasure's quarantine."""
    store.backend.erase(f"{QUARANTINE}/{recall_id}")


def quarantined(store: Store) -> list[Recall]:
    held = store.backend.names(QUARANTINE)
    return [recall for recall in store.recalls() if recall.id in held] if held else []


def quarantine_end(store: Store, recall: Recall) -> datetime:
    """When an erasure is due. That is counted from its arrival, since its date may be forged."""
    arrived_s = (store.root / QUARANTINE / recall.id).stat().st_mtime
    return datetime.fromtimestamp(arrived_s, UTC) + QUARANTINE_TIME
