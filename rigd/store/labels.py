"""Labels given after recording. Each writer appends to its own log, so logs merge by copying."""

import codecs
import hashlib
import io
import re
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, ValidationError

from rigd.episode.durable import append_line
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.meta import Labels, Stored
from rigd.errors import RigdError
from rigd.store.store import Store, visible_names

ANY_EPISODE = "an episode"
EPISODE_KEY = re.compile(rf'"episode"\s*:\s*"({ID_PATTERN.pattern})"'.encode())
ORDERING_BYTES = 1024  # Entries of the same instant are ordered by their first bytes.


class Entry(Stored):
    format_version: Literal[1] = 1
    episode: str
    at: AwareDatetime
    by: str
    labels: Labels
    second_review: bool = False  # An opinion, kept to measure agreement. It changes nothing.
    # Its paraphrases are these and all earlier ones, also those that its writer had not seen.
    added_paraphrases: tuple[str, ...] = ()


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
    entry = Entry(
        format_version=1,
        episode=episode_id,
        at=stamp_after(day_history(store, day_of(episode_id), episode_id).get(episode_id, ())),
        by=by,
        labels=labels,
        second_review=second_review,
    )
    append_entries(store, [entry])


def append_entries(store: Store, entries: Sequence[Entry]) -> None:
    """Of one day."""
    log = store.labels / day_of(entries[0].episode) / f"{_writer()}.jsonl"
    append_line(log, "\n".join(entry.model_dump_json(exclude_unset=True) for entry in entries))


def stamp_after(entries: Iterable[Entry]) -> datetime:
    """Now, unless this machine's clock is behind an earlier writer's."""
    return max([datetime.now(UTC), *(entry.at + timedelta(microseconds=1) for entry in entries)])


def history(store: Store, episode_id: str) -> list[Entry]:
    return day_history(store, day_of(episode_id), episode_id).of(episode_id)


def day_history(store: Store, day: str, only: str | None = None) -> Histories:
    names = (name for name in visible_names(store.labels / day) if name.endswith(".jsonl"))
    return merge_logs(((store.labels / day / name).read_bytes() for name in names), only)


def merge_logs(logs: Iterable[bytes], only: str | None = None) -> Histories:
    """The same, whatever the order of the logs.

    Of `only` one episode, entries are whole. Of all, verdicts keep just the findings that act.
    """
    histories, entries = Histories(), {}
    for line in (line.removeprefix(codecs.BOM_UTF8) for log in logs for line in io.BytesIO(log)):
        if only and episode_of(line) not in (only, ANY_EPISODE):
            continue
        try:
            entry = Entry.model_validate_json(line := line.strip())
        except ValidationError as error:
            # What is not JSON was torn by a crash, and so was never reported as written.
            if error.errors()[0]["type"] != "json_invalid":
                histories.unreadable.add(episode_of(line))
        else:
            if not only:
                _drop_passes(entry)
            entries[entry.at, line[:ORDERING_BYTES], hashlib.sha256(line).digest()] = entry
    for key in sorted(entries):
        histories.setdefault(entries[key].episode, []).append(entries[key])
    return histories


def episode_of(line: bytes) -> str:
    """The episode that a line of a label log is about, even if the line is torn."""
    found = EPISODE_KEY.search(line)
    return found[1].decode() if found else ANY_EPISODE


def _drop_passes(entry: Entry) -> None:
    for name in ("verdict", "previous"):
        with suppress(AttributeError, KeyError, TypeError):
            verdict = (entry.model_extra or {})["revision"][name]
            verdict["gates"] = [gate for gate in verdict["gates"] if gate["effect"] != "none"]


def with_labels(meta: Mapping[str, Any], entries: Iterable[Entry]) -> dict[str, Any]:
    latest = Labels().model_dump(mode="json") | dict(meta)
    for entry in entries:
        if not entry.second_review:
            labels = entry.labels.model_dump(mode="json")
            changed = entry.labels.model_fields_set & Labels.model_fields.keys()
            if entry.added_paraphrases:
                both = [*latest["paraphrases"], *entry.added_paraphrases]
                labels["paraphrases"] = list(dict.fromkeys(both))
            latest |= {key: labels[key] for key in changed}
            if latest["outcome"] != "failure":
                latest["failure_class"] = None
    return latest


def _writer() -> str:
    machine_id = Path("/etc/machine-id")
    identity = socket.gethostname() + (machine_id.read_text() if machine_id.exists() else "")
    return hashlib.sha256(identity.encode()).hexdigest()[:12]
