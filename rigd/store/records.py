"""Old names, until their callers have moved."""

from collections.abc import Iterable

from rigd.store.backends import StoreBackend
from rigd.store.log import Entry, Histories, Rejudgement
from rigd.store.recalls import Recall
from rigd.store.store import Store

__all__ = ["Rejudgement"]


def revisions_in(entries: Iterable[Entry]) -> list[Rejudgement]:
    return [entry.revision for entry in entries if entry.revision]


def recalls_in(place: StoreBackend) -> list[Recall]:
    return Store(place).recalls()


def withdrawals_in(place: StoreBackend, recall: Recall) -> list[Recall]:
    return Store(place).withdrawals(recall)


def histories_of(place: StoreBackend, day: str, only: str | None = None) -> Histories:
    return Store(place).histories(day, only)


def add_entries(place: StoreBackend, entries: list[Entry]) -> None:
    Store(place).append(entries)
