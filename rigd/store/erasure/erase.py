"""Erasing all that rests on a withdrawn consent. It may be cut off at any point, and repeated."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.store.backends import Folder, StoreBackend, tombstones_in
from rigd.store.backends.backend import UnreachableError, VersionsRemainError
from rigd.store.erasure.holdings import Holdings, Inventory, names_in
from rigd.store.erasure.traces import Traces
from rigd.store.erasure.unfinished import erase_unfinished, unreadable_takes
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.offload_log import deletions_in
from rigd.store.recalls import Recall
from rigd.store.records import withdrawals_in
from rigd.store.store import SHELVES, Store

REWRITTEN_FOLDERS = ("manifests", "labels", "shifts", "snapshots")


@dataclass
class Erasure:
    holdings: dict[StoreBackend, Holdings] = field(default_factory=dict)  # As they were before.
    problems: list[str] = field(default_factory=list)  # On what is known to remain.
    doubts: list[str] = field(default_factory=list)  # On unreadable files, which may be covered.

    @property
    def episodes(self) -> set[str]:
        return {key for held in self.holdings.values() for key in held.episodes}

    @property
    def is_known(self) -> bool:
        """Whether any place has, or once had, something of that consent."""
        return any(held.episodes or held.operators for held in self.holdings.values())


def erase_everywhere(
    places: Sequence[StoreBackend], recall: Recall, *, spare_later: bool = False
) -> Erasure:
    """In a store and its destination. One that fails does not keep the other from being done."""
    erasure, store, others = Erasure(), places[0], set()
    recall_ids = {each.id for each in withdrawals_in(store, recall)}
    for place in places:
        with _telling_failure(place, erasure):
            takes: set[str] = set()
            if isinstance(place, Folder):
                # First, so that a take that is filed meanwhile is not missed by both.
                takes, running = erase_unfinished(
                    Store(place.root), recall, spare_later=spare_later
                )
                erasure.problems += running
                erasure.doubts += unreadable_takes(Store(place.root))
            inventory = Inventory(place)
            held = inventory.under(recall, spare_later=spare_later)
            held.episodes |= takes | _erased_earlier(place, recall_ids) - held.spared
            erasure.holdings[place] = held
            erasure.doubts += inventory.doubts
            if place == store:  # No word of a destination's makes these theirs.
                others = inventory.episodes - held.episodes
    traces = Traces([recall], erasure.episodes - others, names_in([*erasure.holdings.values()]))
    for place, held in erasure.holdings.items():
        with _telling_failure(place, erasure):
            # A destination may have logs, and half a copy, of an episode that never arrived.
            ids = erasure.episodes - others
            if place == store:
                ids &= held.episodes | _deleted(place)
            is_news = bool(ids - tombstones_in(place)) or held.is_in_shifts
            _write_tombstones(place, ids, recall)
            failures = list(_erase_episodes(place, ids))
            erasure.problems += traces.erase_in(place, is_first=is_news)
            if failures:
                raise failures[0]
            if erasure.is_known:  # A mistyped reference must not cost a bucket its history.
                for folder in REWRITTEN_FOLDERS:
                    place.erase_old_versions(folder)
    return erasure


@contextmanager
def _telling_failure(place: StoreBackend, erasure: Erasure) -> Iterator[None]:
    try:
        yield
    except (UnreachableError, VersionsRemainError, OSError) as error:
        erasure.problems.append(f"The erasure in {place.address()} is not finished: {error}")


def _erased_earlier(place: StoreBackend, recall_ids: Collection[str]) -> set[str]:
    """Under one of those recalls, by a run that may not have ended."""
    found = set()
    for key in filter(ID_PATTERN.fullmatch, tombstones_in(place)):
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(place.read(f"tombstones/{key}.json"))["recall"] in recall_ids:
                found.add(key)
    return found


def _deleted(place: StoreBackend) -> set[str]:
    days = deletions_in(place.root) if isinstance(place, Folder) else {}
    return {key for of_day in days.values() for key in of_day}


def _write_tombstones(place: StoreBackend, ids: set[str], recall: Recall) -> None:
    for key in sorted(ids - tombstones_in(place)):
        stone = {"episode": key, "recall": recall.id, "at": datetime.now(UTC).isoformat()}
        place.write(f"tombstones/{key}.json", json.dumps(stone).encode())


def _erase_episodes(place: StoreBackend, ids: Collection[str]) -> Iterator[Exception]:
    """Yields what went wrong with single files."""
    for key in sorted(ids):
        for shelf in SHELVES:
            try:
                place.erase(f"{shelf}/{day_of(key)}/{key}.h5")
            except (VersionsRemainError, OSError) as error:
                yield error
    for day in {day_of(key) for key in ids}:
        for key in place.versions(f"manifests/{day}"):
            _take_out(place, key, ids)
        Index(place).forget(day)


def _take_out(place: StoreBackend, key: str, ids: Collection[str]) -> None:
    rows = manifest.unpack(place.read(key))
    if rows is None:  # It is only a cache, and what it says of them cannot be known.
        with suppress(VersionsRemainError):  # Those are looked for last.
            place.erase(key)
        return
    kept = manifest.among(rows, {*rows["id"].to_pylist()} - {*ids})
    if len(kept) < len(rows):
        place.write(key, manifest.pack(kept))
