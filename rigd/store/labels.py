"""Old names, until their callers have moved."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from rigd.store.log import Entry, Histories
from rigd.store.state import with_labels
from rigd.store.store import Store

__all__ = ["Entry", "Histories", "add_labels", "day_history", "history", "with_labels"]

add_labels, history, day_history = Store.add_labels, Store.history, Store.histories


def stamp_after(entries: Iterable[Entry]) -> datetime:
    return max([datetime.now(UTC), *(entry.at + timedelta(microseconds=1) for entry in entries)])
