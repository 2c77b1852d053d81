"""Erasing takes that are still in their journals."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress

from rigd.episode.journal import read_journal
from rigd.store.lock import StoreInUse, hold_store
from rigd.store.recalls import Recall, calibration_hash
from rigd.store.state import origin_of
from rigd.store.store import TAKE_JOURNAL, Store

FILING_S = 10  # For a running daemon to end a take whose consent is withdrawn, and to file it.
POLL_S = 0.2


def erase_unfinished(
    store: Store, recall: Recall, *, spare_later: bool
) -> tuple[set[str], list[str]]:
    """Erase the covered takes. Returns them, and a sentence on each that a daemon still holds."""
    deadline_s = time.monotonic() + FILING_S
    while takes := set(unfinished_under(store, recall, spare_later=spare_later)):
        with suppress(StoreInUse), hold_store(store.root):
            for take_id in takes:
                _remove(store, take_id)
            return takes, []
        if time.monotonic() > deadline_s:
            break
        time.sleep(POLL_S)
    return set(), [
        f"The unfinished take {store.journals / take_id} is not erased, since the daemon holds it. "
        "Stop the take, and then repeat `rigd recall --erase`."
        for take_id in sorted(takes)
    ]


def unfinished_under(store: Store, recall: Recall, *, spare_later: bool = False) -> Iterator[str]:
    """The IDs of the unfinished takes that a recall covers."""
    for take_id in store.unfinished():
        with suppress(FileNotFoundError):  # It has just been filed, or has not begun.
            for record in read_journal(store.journals / take_id / TAKE_JOURNAL):
                if record["type"] == "begin":
                    meta, geometry = json.loads(record["meta"]), record["calibration"]
                    origin = origin_of(meta, calibration_hash(json.loads(geometry or "null")))
                    is_later = origin["started_s"] > recall.at.timestamp()
                    if recall.covers_take(origin) and not (spare_later and is_later):
                        yield take_id


def unreadable_takes(store: Store) -> Iterator[str]:
    """A sentence on each unfinished take whose journal no longer says whose it is."""
    for take_id in store.unfinished():
        with suppress(FileNotFoundError):
            records = read_journal(store.journals / take_id / TAKE_JOURNAL)
            if "begin" not in {record["type"] for record in records}:
                yield (
                    f"The unfinished take {store.journals / take_id} is damaged, and may be "
                    "covered. Delete it."
                )


def _remove(store: Store, take_id: str) -> None:
    """Delete a take's journals. The one that names the consent goes last, for a repeated run."""
    with suppress(FileNotFoundError):
        for file in (store.journals / take_id).iterdir():
            if file.name != TAKE_JOURNAL and file.is_file():
                file.unlink()
        shutil.rmtree(store.journals / take_id)
