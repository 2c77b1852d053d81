"""The entries of the label logs, which hold all that is said of an episode after its recording.

Each writer has a log of its own, so logs merge by copying. docs/episode-format.md has the format.
"""

import hashlib
import io
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

from pydantic import AwareDatetime, JsonValue, ValidationError, model_validator

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.episode.meta import Labels, Stored
from rigd.errors import RigdError
from rigd.gates.recording import Incident
from rigd.gates.verdict import Verdict
from rigd.store.corrections import CameraTiming

ANY_EPISODE = "an episode"  # What a line is about if it names none.
EPISODE_KEY = re.compile(rf'"episode"\s*:\s*"({ID_PATTERN.pattern})"'.encode())
ORDERING_BYTES = 1024  # Entries of the same instant are ordered by their first bytes.
# A release that passed over one of these could train on what it must not.
BINDING_LABELS = {"excluded", "operator", "consent"}
BINDING_KEYS = {"timing", "incidents"}


class LabelChange(Labels):
    """The labels that one entry sets. Fields that were not given change nothing."""

    tags: dict[str, str | None] = {}  # None removes a tag. Those that are not named stay.
    excluded: str | None = None  # Why the episode must not train. None takes that back.
    operator: str = ""
    consent: str | None = None


class Rejudgement(Stored):
    """A verdict that replaces an episode's earlier one, with the limits that gave it."""

    why: str
    verdict: Verdict
    previous: Verdict
    limits: dict[str, JsonValue]
    loosened: tuple[str, ...] = ()
    follows: int = 0  # How many earlier verdicts and amendments its writer had seen.


class Entry(Stored):
    """One line of a label log: who said what of which episode, and when.

    In version 1 a reader passes over the keys that it does not know. In version 2 it may not.
    """

    format_version: Literal[1, 2] = 1
    episode: str
    at: AwareDatetime
    by: str
    labels: LabelChange
    second_review: bool = False  # An opinion, kept to measure agreement. It changes nothing.
    # Its paraphrases are these and all earlier ones, also those that its writer had not seen.
    added_paraphrases: tuple[str, ...] = ()
    revision: Rejudgement | None = None
    restores: bool = False  # The take was discarded by mistake. `revision` has its verdict.
    timing: dict[str, CameraTiming] = {}  # By camera. Those that are not named stay.
    incidents: tuple[Incident, ...] = ()  # Which were found after the take was filed.

    @model_validator(mode="after")
    def _is_understood(self) -> Self:
        if self.format_version > 1 and (self.model_extra or self.labels.model_extra):
            raise ValueError("It has a key of a later release.")
        return self

    @property
    def is_mend(self) -> bool:
        """Whether it gives the episode another operator or consent."""
        given = self.labels.model_fields_set
        return not self.second_review and bool(given & {"operator", "consent"})

    @property
    def is_amendment(self) -> bool:
        """Whether it changes the evidence that the gates judge."""
        return bool(self.timing or self.incidents)

    def line(self) -> str:
        return self.model_dump_json(exclude_unset=True)


def new_entry(
    episode_id: str, earlier: Iterable[Entry], labels: Labels, *, by: str, **fields: Any
) -> Entry:
    """An entry that sorts after the `earlier` ones, even if this machine's clock is behind."""
    is_binding = labels.model_fields_set & BINDING_LABELS or fields.keys() & BINDING_KEYS
    return Entry(
        format_version=2 if is_binding else 1,
        episode=episode_id,
        at=max([datetime.now(UTC), *(entry.at + timedelta(microseconds=1) for entry in earlier)]),
        by=by,
        labels=LabelChange(**labels.model_dump(exclude_unset=True)),
        **fields,
    )


class Histories(dict[str, list[Entry]]):
    """One day's entries by episode, oldest first."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()  # Episodes with a whole entry that is not among them.

    def of(self, episode_id: str) -> list[Entry]:
        """An episode's entries. One that cannot be read is an error, since it may exclude it."""
        for episode in self.unreadable & {episode_id, ANY_EPISODE}:
            raise RigdError(cannot_read(episode, day_of(episode_id)))
        return self.get(episode_id, [])

    def people(self) -> tuple[set[str], set[str]]:
        """The names of all authors and operators in the entries, and all consent references."""
        entries = [entry for history in self.values() for entry in history]
        names = {name for entry in entries for name in (entry.by, entry.labels.operator) if name}
        return names, {entry.labels.consent for entry in entries if entry.labels.consent}


def cannot_read(episode: str, day: str) -> str:
    return (
        f"A log in labels/{day} has an entry for {episode} that this release cannot read. "
        "Upgrade rigd, or mend that line."
    )


def merge_logs(logs: Iterable[bytes], only: Collection[str] = ()) -> Histories:
    """Merge label logs into each episode's history, oldest first. Log order does not matter.

    Unless `only` names the episodes, verdicts keep just their refusals and flags, to save memory.
    """
    histories, entries = Histories(), {}
    for stored in (line for log in logs for line in io.BytesIO(log)):
        if only and (episode := episode_of(stored)) not in only and episode != ANY_EPISODE:
            continue
        line = stored.decode("utf-8-sig", "replace").strip().encode()
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            # What is not JSON was torn by a crash, and so was never reported as written.
            if error.errors()[0]["type"] != "json_invalid":
                histories.unreadable.add(episode_of(line))
        else:
            order = entry.at, line[:ORDERING_BYTES], hashlib.sha256(line).digest()
            entries[order] = entry if only else _without_passes(entry)
    for order in sorted(entries):
        histories.setdefault(entries[order].episode, []).append(entries[order])
    return histories


def episode_of(line: bytes) -> str:
    """The episode that a line of a label log is about, even if the line is torn."""
    found = EPISODE_KEY.search(line)
    return found[1].decode() if found else ANY_EPISODE


def _without_passes(entry: Entry) -> Entry:
    if not entry.revision:
        return entry
    verdict = entry.revision.verdict
    acting = Verdict(saved=verdict.saved, gates=(*verdict.refusals, *verdict.flags))
    revision = entry.revision.model_copy(update={"verdict": acting})
    return entry.model_copy(update={"revision": revision})
