"""The episodes that a catalog selected, and the reasons for which it left others out."""

from dataclasses import dataclass, field
from typing import Any, BinaryIO

from rigd.store.store import Store

LABEL_COLUMNS = ("task", "outcome", "failure_class", "person_in_view")  # Labels that the index has.
# By their keys in JSON: the words, and what the user can do about it.
REASONS = {
    "refused": ("refused", ""),
    "recalled": ("recalled", ""),
    "erased": ("erased", ""),
    "excluded": ("excluded by a label", " (see `rigd ls --excluded`)"),
    "person_in_view": ("with a person in view", " (see --with-people)"),
    "unlabelled": ("with no outcome", " (see `rigd review`)"),
    "outcome": ("that failed", " (see --outcome)"),
    "damaged": ("that cannot be read", ""),
    "deleted": ("that the offload deleted here", ""),
}


@dataclass(frozen=True)
class EpisodeRef:
    """An episode's location, checksum and current state.

    It holds no credentials, and can be sent to another machine.
    """

    id: str
    store: Store = field(compare=False)
    key: str
    sha256: str
    shift: str
    operator: str
    consent: str | None
    termination: str
    labels: dict[str, Any]  # To be laid over the file's /meta.
    split: str
    flags: list[str]  # Of its latest verdict.
    loosened: list[str]  # Where its latest verdict is more lenient than its preset.
    revision: int
    why: str | None  # The reason for its latest revision.
    corrections: dict[str, dict[str, Any]] = field(default_factory=dict)  # By camera, as JSON.

    def open(self) -> BinaryIO:
        return self.store.backend.open(self.key)


@dataclass(frozen=True)
class Selection:
    """The episodes that are fit for training, and those that fit the filters but are not."""

    episodes: list[EpisodeRef]
    left_out: dict[str, list[str]]  # IDs, by one of REASONS. The deleted ones follow.
    elsewhere: dict[str, list[str]]  # The deleted ones, by the address of their copies.
    problems: list[str]  # A sentence on each damaged one.

    @property
    def notes(self) -> list[str]:
        counted = (reason for reason in REASONS if reason in self.left_out)
        return [
            *self.problems,
            *(left_out_note(REASONS[reason], len(self.left_out[reason])) for reason in counted),
            *(deleted_note(address, len(ids)) for address, ids in self.elsewhere.items()),
        ]


@dataclass(frozen=True)
class CurrentRow:
    """The current state of an episode that was selected earlier. Its file may be gone."""

    id: str
    present: bool  # Whether the store has its file.
    erased: bool
    recalled: str | None
    excluded: str | None
    operator: str | None  # None if no manifest describes it.
    consent: str | None
    saved: bool
    labels: dict[str, Any]  # To be laid over the file's /meta.
    corrections: dict[str, dict[str, Any]] | None  # None if no log here speaks of its timing.


def left_out_note(reason: tuple[str, str], count: int) -> str:
    """The sentence that counts the episodes left out for a value of REASONS."""
    return f"Left out: {count} {''.join(reason)}."


def deleted_note(address: str, count: int) -> str:
    where = f"The copies are in {address}: give that as the store."
    return f"{left_out_note(REASONS['deleted'], count)} {where}"
