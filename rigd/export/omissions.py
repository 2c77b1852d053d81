"""Why episodes are not in an export."""

from dataclasses import dataclass
from itertools import chain

from rigd.store import selection

MOST_NAMED = 3
# By their keys in JSON: the words, and what the user can do about it.
REASONS = selection.REASONS | {
    "train": ("that are for training", ""),
    "validation": ("held out for validation", " (--split validation exports them apart)"),
    "test": ("held out for testing", " (--split test exports them apart)"),
    "skew": ("whose best estimate of skew is beyond the limit", " (see --with-skewed)"),
    "unfit": ("that lack what this export needs", ""),
    "too_short": ("too short to make two rows", ""),
    "emptied": ("of which trimming and cutting left nothing", ""),
    "changed": ("that changed while the export ran", ""),
}


@dataclass(frozen=True)
class Omission:
    """Why one episode was left out."""

    reason: str
    detail: str = ""  # It may hold a path, so it is told to the user, and never written.


Omissions = dict[str, Omission]  # By the episode's ID.


def ids_by_reason(omissions: Omissions) -> dict[str, list[str]]:
    found = {key: sorted(i for i in omissions if omissions[i].reason == key) for key in REASONS}
    return {reason: ids for reason, ids in found.items() if ids}


def omission_notes(omissions: Omissions) -> list[str]:
    """A sentence for each reason. It names episodes unless `rigd ls` shows that reason."""
    groups: dict[Omission, list[str]] = {}
    for episode_id in chain(*ids_by_reason(omissions).values()):
        groups.setdefault(omissions[episode_id], []).append(episode_id)
    return [_sentence(omission, ids) for omission, ids in groups.items()]


def first_few(ids: list[str]) -> str:
    more = len(ids) - MOST_NAMED
    return ", ".join(ids[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _sentence(omission: Omission, ids: list[str]) -> str:
    note = selection.left_out_note(REASONS[omission.reason], len(ids))
    if omission.reason in ("skew", "unfit", "too_short", "emptied", "changed"):
        note = f"{note.removesuffix('.')}: {first_few(ids)}."
    return f"{note} {omission.detail}".strip()
