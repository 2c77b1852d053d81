"""Erasing all that rests on a withdrawn consent. It may be cut off at any point, and repeated."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rigd.episode.durable import if_there_is_room
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.store.backends.backend import UnreachableError, VersionsRemainError
from rigd.store.erasure.holdings import SPARE_NONE, Holdings, Inventory, Spare, traces_of
from rigd.store.erasure.unfinished import erase_unfinished, unreadable_takes
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.offload_log import deletions_in
from rigd.store.recalls import Recall
from rigd.store.store import SHELVES, Store

REWRITTEN_FOLDERS = ("manifests", "labels", "shifts", "snapshots")


@dataclass
class Erasure:
    """What an erasure found in each store, and what it could not finish."""

    holdings: dict[Store, Holdings] = field(default_factory=dict)  # As they were before.
    problems: list[str] = field(default_factory=list)  # On what is known to remain.
    doubts: list[str] = field(default_factory=list)  # On unreadable files, which may be covered.

    @property
    def episodes(self) -> set[str]:
        return {key for held in self.holdings.values() for key in held.episodes}

    @property
    def is_known(self) -> bool:
        """Whether any store has, or once had, something of that consent."""
        return any(held.episodes or held.operators for held in self.holdings.values())


def erase_everywhere(stores: Sequence[Store], recall: Recall, spare: Spare = SPARE_NONE) -> Erasure:
    """Erase in a store and then its destination. One that fails does not stop the other."""
    erasure, own = Erasure(), stores[0]
    recall_ids = {each.id for each in own.withdrawals(recall)}
    others: set[str] = set()  # The first store's other episodes, whatever the destination says.
    for store in stores:
        with _noting_failure(store, erasure):
            takes: set[str] = set()
            if store.is_folder:
                # First, so that a take that is filed meanwhile is not missed by both.
                takes, running = erase_unfinished(store, recall, spare_later=spare.later)
                erasure.problems += running
                erasure.doubts += unreadable_takes(store)
            inventory = Inventory(store)
            # Whoever can forge a label at the destination can as well delete there.
            spare_here = spare if store == own else Spare(later=spare.later)
            held = inventory.under(recall, spare_here, erasure.episodes)
            held.episodes |= takes | _erased_earlier(store, recall_ids) - held.spared
            erasure.holdings[store] = held
            erasure.doubts += inventory.doubts
            if store == own:
                others = inventory.episodes - held.episodes
    traces = traces_of([recall], erasure.episodes - others, erasure.holdings.values())
    for store, held in erasure.holdings.items():
        with _noting_failure(store, erasure):
            # A destination may have logs, and half a copy, of an episode that never arrived.
            ids = erasure.episodes - others
            if store == own:
                deleted = deletions_in(store.root).values() if store.is_folder else ()
                ids &= held.episodes.union(*deleted)
            is_news = bool(ids - store.erased()) or held.is_in_shifts
            _write_tombstones(store, ids, recall)
            if held.is_mended:  # Once the files are gone, nothing links their names to the consent.
                with if_there_is_room():
                    list(traces.erase_in(store, is_first=is_news))
            failures = list(_erase_episodes(store, ids))
            erasure.problems += traces.erase_in(store, is_first=is_news)
            if failures:
                raise failures[0]
            if erasure.is_known:  # A mistyped reference must not cost a bucket its history.
                for folder in REWRITTEN_FOLDERS:
                    store.backend.erase_old_versions(folder)
    return erasure


@contextmanager
def _noting_failure(store: Store, erasure: Erasure) -> Iterator[None]:
    try:
        yield
    except (UnreachableError, VersionsRemainError, OSError) as error:
        erasure.problems.append(f"The erasure in {store.address()} is not finished: {error}")


def _erased_earlier(store: Store, recall_ids: Collection[str]) -> set[str]:
    """The episodes with a tombstone of one of those recalls, whose run may not have ended."""
    found = set()
    for key in filter(ID_PATTERN.fullmatch, store.erased()):
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(store.backend.read(f"tombstones/{key}.json"))["recall"] in recall_ids:
                found.add(key)
    return found


def _write_tombstones(store: Store, ids: set[str], recall: Recall) -> None:
    for key in sorted(ids - store.erased()):
        tombstone = {"episode": key, "recall": recall.id, "at": datetime.now(UTC).isoformat()}
        store.backend.write(f"tombstones/{key}.json", json.dumps(tombstone).encode())


def _erase_episodes(store: Store, ids: Collection[str]) -> Iterator[Exception]:
    """Delete the episodes' files and rows. Yields what went wrong with single files."""
    for key in sorted(ids):
        for shelf in SHELVES:
            try:
                store.backend.erase(f"{shelf}/{day_of(key)}/{key}.h5")
            except (VersionsRemainError, OSError) as error:
                yield error
    for day in {day_of(key) for key in ids}:
        for key in store.backend.versions(f"manifests/{day}"):
            _erase_rows(store, key, ids)
        Index(store).forget(day)


def _erase_rows(store: Store, key: str, ids: Collection[str]) -> None:
    rows = manifest.unpack(store.backend.read(key))
    if rows is None:  # It is only a cache, and what it says of them cannot be known.
        with suppress(VersionsRemainError):  # Those are looked for last.
            store.backend.erase(key)
        return
    kept = manifest.among(rows, {*rows["id"].to_pylist()} - {*ids})
    if len(kept) < len(rows):
        store.backend.write(key, manifest.pack(kept))
