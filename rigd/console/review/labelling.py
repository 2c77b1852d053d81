"""Moved to `ReviewStore.label`."""

from typing import Any

from rigd.console.review.review_store import ReviewStore
from rigd.store.store import Store


def label(old: Any, episode_id: str, body: dict[str, Any]) -> None:
    ReviewStore(Store(old._store)).label(episode_id, body)
