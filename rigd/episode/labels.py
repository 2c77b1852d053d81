"""Labels given after recording. Each writer appends to its own log, so logs merge by copying."""

import codecs
import hashlib
import json
import socket
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, ValidationError

from rigd.episode.durable import append_line
from rigd.episode.meta import FailureClass, Segment, Stored
from rigd.episode.store import ID_PATTERN, Store, day_of
from rigd.errors import RigdError
from rigd.gates.recording import Outcome

ANY_EPISODE = "an episode"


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


class Histories(dict[str, list[Entry]]):
    """One day's entries by episode, oldest first."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()  # Episodes with a whole entry that is not among them.

    def of(self, episode_id: str) -> list[Entry]:
        """All of them, or an error: the one that is missing may mark a person in view."""
        for episode in self.unreadable & {episode_id, ANY_EPISODE}:
            raise RigdError(cannot_read(episode, day_of(episode_id)))
        return self.get(episode_id, [])


def cannot_read(episode: str, day: str) -> str:
    return (
        f"A log in labels/{day} has an entry for {episode} that this release cannot read. "
        "Upgrade rigd, or mend that line."
    )


def add_labels(
    store: Store, episode_id: str, labels: Labels, *, by: str, second_review: bool = False
) -> None:
    # Later than all that came before, even if this machine's clock is behind.
    known = day_history(store, day_of(episode_id)).get(episode_id, [])
    earlier = [entry.at + timedelta(microseconds=1) for entry in known]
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
    return day_history(store, day_of(episode_id)).of(episode_id)


def day_history(store: Store, day: str) -> Histories:
    return merge_logs(log.read_bytes() for log in (store.labels / day).glob("*.jsonl"))


def merge_logs(logs: Iterable[bytes]) -> Histories:
    """The same, whatever the order of the logs."""
    histories = Histories()
    lines = {line.removeprefix(codecs.BOM_UTF8) for log in logs for line in log.splitlines()}
    for line in sorted(lines):
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            # What is not JSON was torn by a crash, and so was never reported as written.
            if error.errors()[0]["type"] != "json_invalid":
                histories.unreadable.add(_episode_of(line))
        else:
            histories.setdefault(entry.episode, []).append(entry)
    for entries in histories.values():
        entries.sort(key=lambda entry: entry.at)
    return histories


def _episode_of(line: bytes) -> str:
    match json.loads(line):
        case {"episode": str(episode)} if ID_PATTERN.fullmatch(episode):
            return episode
    return ANY_EPISODE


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
