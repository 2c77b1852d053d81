"""Why episodes are not in an export."""

from dataclasses import dataclass, field

from rigd.store import selection

MOST_NAMED = 3
# By their keys in JSON: the words, and what the user can do about it.
REASONS = selection.REASONS | {
    "train": ("that are for training", ""),
    "validation": ("held out for validation", " (--split validation exports them apart)"),
    "test": ("held out for testing", " (--split test exports them apart)"),
    "unfit": ("that lack what this export needs", ""),
    "too_short": ("too short to make two rows", ""),
    "emptied": ("of which trimming and cutting left nothing", ""),
    "changed": ("that changed while the export ran", ""),
}


@dataclass(frozen=True)
class Omission:
    reason: str
    detail: str = ""  # It may hold a path, so it is told to the user, and never written.


@dataclass
class Omissions:
    """The episodes that were left out, each with its reason."""

    by_id: dict[str, Omission] = field(default_factory=dict)

    def add(self, ids: list[str], reason: str, detail: str = "") -> None:
        self.by_id |= dict.fromkeys(ids, Omission(reason, detail))

    @property
    def by_reason(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {reason: [] for reason in REASONS}
        for episode_id, omission in sorted(self.by_id.items()):
            found[omission.reason].append(episode_id)
        return {reason: ids for reason, ids in found.items() if ids}

    def sentences(self) -> list[str]:
        """A sentence for each reason. It names episodes unless `rigd ls` shows that reason."""
        groups: dict[Omission, list[str]] = {}
        for ids in self.by_reason.values():
            for episode_id in ids:
                groups.setdefault(self.by_id[episode_id], []).append(episode_id)
        return [_sentence(omission, ids) for omission, ids in groups.items()]


def first_few(ids: list[str]) -> str:
    more = len(ids) - MOST_NAMED
    return ", ".join(ids[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _sentence(omission: Omission, ids: list[str]) -> str:
    note = selection.left_out_note(REASONS[omission.reason], len(ids))
    if omission.reason in ("unfit", "too_short", "emptied", "changed"):
        note = f"{note.removesuffix('.')}: {first_few(ids)}."
    return f"{note} {omission.detail}".strip()
