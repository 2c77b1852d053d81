"""A format writes each episode by itself, and then whatever describes them all."""

import importlib
from pathlib import Path
from typing import Protocol, cast

from rigd.export.clip import Clip
from rigd.export.manifest import Manifest, Statistics
from rigd.export.options import FormatName

MODULES: dict[FormatName, str] = {
    "lerobot-v3.0": "lerobot_v3",
    "lerobot-v2.1": "lerobot_v2",
    "aloha": "aloha",
    "rlds": "rlds",
    "mcap": "mcap",
}


class Format(Protocol):
    def write(self, clip: Clip) -> Statistics: ...

    def finish(self, folder: Path, manifest: Manifest) -> None: ...


def format_of(name: FormatName) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.{MODULES[name]}"))
