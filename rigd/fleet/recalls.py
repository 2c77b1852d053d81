"""Recalling episodes, and erasing those whose consent was withdrawn."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.journal import read_journal
from rigd.episode.store import SHELVES, TAKE_JOURNAL, Store, day_of
from rigd.errors import RigdError, did_you_mean
from rigd.fleet.catalog import Catalog
from rigd.fleet.index import manifest
from rigd.fleet.index.days import Index
from rigd.fleet.places import Place, documents_in
from rigd.fleet.places.place import UnreachableError
from rigd.fleet.records import Recall
from rigd.fleet.snapshots import read_snapshot
from rigd_calib.model import HASH_DIGITS, Calibration

NAMED = ("calibration", "station", "consent")
CRITERIA = (*NAMED, "rig_revision", "started_s", "operator")
SHORTEST_HASH = 6


@dataclass(frozen=True)
class Reach:
    recall: Recall
    episodes: list[str]
    snapshots: dict[str, int]  # How many of them each holds.
    hints: list[str]  # On criteria that fit nothing.
    cautions: list[str]


@dataclass
class Erasure:
    erased: set[str] = field(default_factory=set)
    spared: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)  # On unreadable files, which may be covered.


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


def erase_covered(place: Place, recall: Recall, *, spare_later: bool = False) -> Erasure:
    """With `spare_later`, takes that began after the recall stay: nobody was asked about those."""
    index, done = Index(place), Erasure()
    for day in index.days:
        facts, unreadable = index.facts(day)
        done.problems += unreadable
        covered = facts.filter(recall.covers(facts)).select(["id", "started_s"]).to_pylist()
        spared = {
            r["id"] for r in covered if spare_later and r["started_s"] > recall.at.timestamp()
        }
        erased = {row["id"] for row in covered} - spared
        erase(place, erased, recall.id)
        done.erased |= erased
        done.spared |= spared
    return done


def unfinished_under(store: Store, recall: Recall) -> Iterator[str]:
    """A sentence on each covered take in the journal, which only the daemon may touch."""
    for take_id in store.unfinished():
        with suppress(FileNotFoundError):  # It has just been filed, or has not begun.
            for record in read_journal(store.journals / take_id / TAKE_JOURNAL):
                if record["type"] == "begin" and _covers_take(recall, record):
                    yield (
                        f"The unfinished take {store.journals / take_id} is not erased. Stop it, "
                        "or let `rigd run` file it, and then repeat `rigd recall --erase`."
                    )


def _covers_take(recall: Recall, begin: Mapping[str, Any]) -> bool:
    meta, geometry = json.loads(begin["meta"]), begin["calibration"]
    row = {key: meta.get(key) for key in ("station", "rig_revision", "consent")} | {
        "calibration": geometry and Calibration.model_validate_json(geometry).content_hash,
        "started_s": datetime.fromisoformat(meta["started_at"]).timestamp(),
    }
    return bool(recall.covers(pa.Table.from_pylist([row], manifest.ROWS))[0].as_py())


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
