"""An erasure that comes from a destination waits, since anyone who can write there can make one."""

from datetime import UTC, datetime, timedelta

from rigd.store.backends import Folder, StoreBackend
from rigd.store.recalls import QUARANTINE, Recall
from rigd.store.records import recalls_in

WAIT = timedelta(days=7)


def hold(place: StoreBackend, recall_id: str) -> None:
    place.write(f"{QUARANTINE}/{recall_id}", datetime.now(UTC).isoformat().encode())


def release(place: StoreBackend, recall_id: str) -> None:
    place.erase(f"{QUARANTINE}/{recall_id}")


def waiting_in(place: StoreBackend) -> list[Recall]:
    held = place.names(QUARANTINE)
    return [recall for recall in recalls_in(place) if recall.id in held] if held else []


def due_at(store: Folder, recall: Recall) -> datetime:
    """Counted from its arrival, since its own date may be forged."""
    arrived_s = (store.root / QUARANTINE / recall.id).stat().st_mtime
    return datetime.fromtimestamp(arrived_s, UTC) + WAIT
