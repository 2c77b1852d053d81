"""A format writes each episode by itself, and then whatever describes them all."""

import importlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, cast

from rigd.export.clip import Clip
from rigd.export.manifest import Manifest, Settings
from rigd.export.options import FormatName
from rigd.export.records import Statistics

MODULES: dict[FormatName, str] = {
    "lerobot-v3.0": "lerobot_v3",
    "lerobot-v2.1": "lerobot_v2",
    "aloha": "aloha",
    "rlds": "rlds",
    "mcap": "mcap",
}


class Format(Protocol):
    def write(self, clip: Clip) -> Statistics: ...

    def files(self, settings: Settings, split: str, index: int, index_in_split: int) -> list[str]:
        """Those that `write` makes for an episode."""

    def finish(self, folder: Path, manifest: Manifest) -> None:
        """`folder` is empty, and what is put there replaces the export's file of that name."""


def format_of(name: FormatName) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.{MODULES[name]}"))


def files_of(manifest: Manifest, episodes: int) -> Iterator[str]:
    """Of an export's first episodes."""
    files, counts = format_of(manifest.settings.options.format).files, Counter[str]()
    for index, split in enumerate(manifest.totals.splits[:episodes]):
        yield from files(manifest.settings, split, index, counts[split])
        counts[split] += 1
