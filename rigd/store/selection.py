"""The episodes that a catalog selected, and what it left out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from rigd.store.backends import StoreBackend

Row = Mapping[str, Any]

LABEL_COLUMNS = ("task", "outcome", "failure_class", "person_in_view")
FITNESS_COLUMNS = ("saved", "recalled", "person_in_view", "outcome", "sha256")
REASONS = {
    "refused": "refused",
    "recalled": "recalled",
    "person_in_view": "with a person in view (see --with-people)",
    "unlabelled": "with no outcome (see `rigd review`)",
    "outcome": "that failed (see --outcome)",
    "erased": "erased",
    "damaged": "that cannot be read",
    "deleted": "that the offload deleted here",
}


@dataclass(frozen=True)
class EpisodeRef:
    """It can be sent to another machine, and carries no credentials."""

    id: str
    place: StoreBackend
    key: str
    sha256: str
    shift: str
    flags: list[str]  # Of its latest verdict.
    revision: int
    labels: dict[str, Any]  # To be laid over the file's /meta.
    split: str
    loosened: list[str]  # Where its latest verdict is more lenient than its preset.
    why: str | None  # The reason for its latest revision.

    def open(self) -> BinaryIO:
        return self.place.open(self.key)


@dataclass(frozen=True)
class Selection:
    episodes: list[EpisodeRef]
    left_out: dict[str, list[str]]  # The IDs of those that a user might expect, by one of REASONS.
    elsewhere: dict[str, list[str]]  # The deleted ones, by the address of their copies.
    problems: list[str]  # A sentence on each damaged one.

    @property
    def notes(self) -> list[str]:
        counted = (reason for reason in REASONS if reason in self.left_out.keys() - {"deleted"})
        return [
            *self.problems,
            *(f"Left out: {len(self.left_out[reason])} {REASONS[reason]}." for reason in counted),
            *(deleted_note(address, len(ids)) for address, ids in self.elsewhere.items()),
        ]


@dataclass(frozen=True)
class Standing:
    """How an episode stands now."""

    id: str
    present: bool  # Whether the store has its file.
    erased: bool
    recalled: str | None
    saved: bool
    labels: dict[str, Any]  # To be laid over the file's /meta.
    revision: int
    flags: list[str]


def deleted_note(address: str, count: int) -> str:
    return (
        f"Left out: {count} {REASONS['deleted']}. "
        f"The copies are in {address}: give that as the store."
    )


def why_unfit(row: Row, *, with_people: bool, with_failures: bool) -> str | None:
    """One of REASONS, if an episode is not for training."""
    reasons = {
        "refused": not row["saved"],
        "recalled": row["recalled"],
        "person_in_view": row["person_in_view"] and not with_people,
        "unlabelled": is_described(row) and row["outcome"] is None,
        "outcome": row["outcome"] == "failure" and not with_failures,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def labels_of(row: Row) -> dict[str, Any]:
    known = LABEL_COLUMNS if is_described(row) else ["person_in_view"]
    return dict(json.loads(row["labels"] or "{}")) | {key: row[key] for key in known}


def is_described(row: Row) -> bool:
    """Of a file that is gone, and is in no manifest, only what the logs say is known."""
    return row["sha256"] is not None
