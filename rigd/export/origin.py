"""Where an export's episodes come from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from rigd.export.manifest import Manifest
from rigd.export.omissions import Omissions
from rigd.export.records import Record
from rigd.export.take import Source


@dataclass(frozen=True)
class Chosen:
    sources: Sequence[Source]
    omissions: Omissions = field(default_factory=Omissions)
    notes: Sequence[str] = ()


class Origin(Protocol):
    @property
    def snapshot(self) -> str | None:
        """Its hash, if it is one."""

    @property
    def frozen_splits(self) -> Mapping[str, str]:
        """The split that a snapshot gives each shift."""

    def choose(self, besides: Collection[str]) -> Chosen: ...

    def check(self, earlier: Manifest) -> list[str]:
        """Refuses an export that must not be added to. Returns notes on one that may."""

    def has_changed(self) -> bool:
        """Whether anything was decided about an episode since the last choice."""

    def choose_again(self, chosen: Chosen, written: Iterable[Record]) -> Chosen:
        """What is left of a choice, as it stands now."""
