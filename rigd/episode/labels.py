"""Labels given after recording. Each writer appends to its own log, so logs merge by copying."""

import hashlib
import socket
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, ValidationError

from rigd.episode.durable import append_line
from rigd.episode.meta import FailureClass, Segment, Stored
from rigd.episode.store import Store, day_of
from rigd.gates.recording import Outcome


class Labels(Stored):
    """Only the fields that are set are changes."""

    outcome: Outcome | None = None
    failure_class: FailureClass | None = None
    task: str = ""
    paraphrases: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    notes: str = ""
    person_in_view: bool = False


class Entry(Stored):
    format_version: Literal[1] = 1
    episode: str
    at: AwareDatetime
    by: str
    labels: Labels
    second_review: bool = False  # An opinion, kept to measure agreement. It changes nothing.


def add_labels(
    store: Store, episode_id: str, labels: Labels, *, by: str, second_review: bool = False
) -> None:
    # Later than all that came before, even if this machine's clock is behind.
    earlier = [entry.at + timedelta(microseconds=1) for entry in history(store, episode_id)]
    entry = Entry(
        format_version=1,
        episode=episode_id,
        at=max([datetime.now(UTC), *earlier]),
        by=by,
        labels=labels,
        second_review=second_review,
    )
    log = store.labels / day_of(episode_id) / f"{_writer()}.jsonl"
    append_line(log, entry.model_dump_json(exclude_unset=True))


def history(store: Store, episode_id: str) -> list[Entry]:
    return day_history(store, day_of(episode_id)).get(episode_id, [])


def day_history(store: Store, day: str) -> dict[str, list[Entry]]:
    return merge_logs(log.read_bytes() for log in (store.labels / day).glob("*.jsonl"))


def merge_logs(logs: Iterable[bytes]) -> dict[str, list[Entry]]:
    """Each episode's entries, oldest first, whatever the order of the logs."""
    entries = defaultdict(list)
    for line in sorted({line for log in logs for line in log.splitlines()}):
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError:
            continue  # Torn by a crash, so never reported as written.
        entries[entry.episode].append(entry)
    return {key: sorted(found, key=lambda entry: entry.at) for key, found in entries.items()}


def with_labels(meta: Mapping[str, Any], entries: Iterable[Entry]) -> dict[str, Any]:
    latest = Labels().model_dump(mode="json") | dict(meta)
    for entry in entries:
        if not entry.second_review:
            labels = entry.labels.model_dump(mode="json")
            changed = entry.labels.model_fields_set & Labels.model_fields.keys()
            latest |= {key: labels[key] for key in changed}
            if latest["outcome"] != "failure":
                latest["failure_class"] = None
    return latest


def _writer() -> str:
    machine_id = Path("/etc/machine-id")
    identity = socket.gethostname() + (machine_id.read_text() if machine_id.exists() else "")
    return hashlib.sha256(identity.encode()).hexdigest()[:12]
