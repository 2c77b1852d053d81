"""Recalling episodes, and erasing those whose consent was withdrawn."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.store import SHELVES, day_of
from rigd.errors import RigdError, did_you_mean
from rigd.fleet.catalog import Catalog
from rigd.fleet.index import manifest
from rigd.fleet.index.days import Index
from rigd.fleet.places import Place, documents_in
from rigd.fleet.places.place import UnreachableError
from rigd.fleet.records import Recall
from rigd.fleet.snapshots import read_snapshot
from rigd_calib.model import HASH_DIGITS

NAMED = ("calibration", "station", "consent")
CRITERIA = (*NAMED, "rig_revision", "started_s")
SHORTEST_HASH = 6


@dataclass(frozen=True)
class Reach:
    recall: Recall
    episodes: list[str]
    snapshots: dict[str, int]  # How many of them each holds.
    hints: list[str]  # On criteria that fit nothing.
    cautions: list[str]


def reach_of(recall: Recall, catalogs: list[Catalog]) -> Reach:
    rows = pa.concat_tables(catalog.rows(["id", *CRITERIA]) for catalog in catalogs)
    known = {name: set(pc.unique(rows[name]).drop_null().to_pylist()) for name in NAMED}
    if recall.calibration:
        whole = _whole_hash(recall.calibration, known["calibration"])
        recall = recall.model_copy(update={"calibration": whole})
    covered = set(rows["id"].filter(recall.covers(rows)).to_pylist())
    held, cautions = {}, list(_near_misses(recall, known))
    for place in (catalog.place for catalog in catalogs):
        for key in documents_in(place, "snapshots"):
            try:
                snapshot = read_snapshot(place, key)
            except UnreachableError:
                raise
            except RigdError as error:
                cautions.append(f"{error} It may hold some of them.")
                continue
            if count := len(covered & snapshot.members.keys()):
                held[snapshot.name] = count
    hints = [
        f"No episode has the {name} '{typed}'. "
        + (did_you_mean(typed, known[name]) if known[name] else "None has any.")
        for name in NAMED
        if (typed := getattr(recall, name)) is not None and typed not in known[name]
    ]
    return Reach(recall, sorted(covered), held, hints, cautions)


def _near_misses(recall: Recall, known: dict[str, set[str]]) -> Iterator[str]:
    """A name is typed anew for each shift. An erasure must not guess, and so it only tells."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    for name in NAMED:
        typed = getattr(recall, name)
        for other in sorted(known[name] - {typed}) if typed else ():
            if plain(other) == plain(typed):
                yield f"Some episodes have the {name} '{other}'. They need a recall of their own."


def _whole_hash(typed: str, known: Collection[str]) -> str:
    start = typed.strip().lower()
    fitting = [name for name in known if len(start) >= SHORTEST_HASH and name.startswith(start)]
    if len(fitting) > 1:
        raise RigdError(f"'{typed}' begins {len(fitting)} calibrations' hashes. Give more of it.")
    if not fitting and len(start) != HASH_DIGITS:
        hint = did_you_mean(start, known) if known else "None has any."
        raise RigdError(f"No episode has the calibration '{typed}'. Give its whole hash. {hint}")
    return fitting[0] if fitting else start


def issue(place: Place, recall: Recall) -> None:
    place.write(recall.key, recall.model_dump_json(exclude_none=True).encode())


def erase_covered(place: Place, recall: Recall) -> list[str]:
    """Returns a sentence on each file that cannot be read, and so may be covered."""
    index, problems = Index(place), []
    for day in index.days:
        facts, unreadable = index.facts(day)
        problems += unreadable
        erase(place, facts["id"].filter(recall.covers(facts)).to_pylist(), recall.id)
    return problems


def erase(place: Place, ids: Iterable[str], recall_id: str) -> None:
    """The tombstone comes first, so that nothing is ever gone without one."""
    erased = set(ids)
    for episode_id in sorted(erased):
        stone = {"episode": episode_id, "recall": recall_id, "at": datetime.now(UTC).isoformat()}
        place.write(f"tombstones/{episode_id}.json", json.dumps(stone).encode())
        for shelf in SHELVES:
            place.erase(f"{shelf}/{day_of(episode_id)}/{episode_id}.h5")
    for day in {day_of(episode_id) for episode_id in erased}:
        for key in place.versions(f"manifests/{day}"):
            _take_out(place, key, erased)
        Index(place).forget(day)


def _take_out(place: Place, key: str, ids: set[str]) -> None:
    rows = manifest.unpack(place.read(key))
    if rows is None:  # It is only a cache, and what it says of them cannot be known.
        place.erase(key)
        return
    kept = rows.filter(pc.invert(pc.is_in(rows["id"], pa.array(list(ids)))))
    if len(kept) < len(rows):
        place.erase(key)
        place.write(key, manifest.pack(kept))
