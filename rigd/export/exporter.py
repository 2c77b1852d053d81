"""The public face of an export format. docs/plugins.md shows how to write one."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Align = Literal["physical", "arrival"]
Action = Literal["command", "leader", "next-state"]
Units = Literal["recorded", "radians", "lerobot", "lerobot-degrees", "lerobot-percent"]

DEFAULT_FORMAT = "lerobot-v3.0"
FASTEST_FPS = 1000


@dataclass(frozen=True, kw_only=True)
class EpisodeRows:
    """One episode of an export: paired into rows, in the chosen units, and with no name in it."""

    task: str
    fps: int
    time_ns: "NDArray[np.int64]"  # Each row's instant, on the station clock.
    # As [row, element]: "state", "action", and where recorded "velocity", "effort", "signals.NAME".
    vectors: "Mapping[str, NDArray[np.float32]]"
    names: Mapping[str, list[str]]  # Of each vector's elements.
    units: Mapping[str, list[str]]  # Likewise.
    cameras: list[str]
    depth: list[str]
    # A picture for each row: uint8 RGB for one of `cameras`, float32 metres for one of `depth`.
    pictures: "Callable[[str], Iterator[NDArray[Any]]]"
    provenance: dict[str, Any]  # Its line of provenance/episodes.jsonl, with its ID and labels.


@dataclass(frozen=True)
class Exporter:
    """A format that `rigd export --format NAME` writes.

    `write` is given an episode and a path that ends in `suffix`, and makes a file or a folder
    there. It may run in any process, and more than once for an episode.
    """

    name: str
    write: Callable[[EpisodeRows, Path], object]
    suffix: str = ""
    _: KW_ONLY
    fps: int | None = None  # The default of --fps.
    units: Units | None = None  # The default of --units.
    time_limit_s: float | None = None  # The time after which `write` counts as hung.

    def __post_init__(self) -> None:
        demands = {
            "name must be a text": isinstance(self.name, str) and self.name,
            "write must be a function": callable(self.write),
            'suffix must be such as ".csv"': re.fullmatch(r"(\.[\w-]+)*", self.suffix),
            f"fps must be from 1 to {FASTEST_FPS}": self.fps in (None, *range(1, FASTEST_FPS + 1)),
            f"units must be one of {get_args(Units)}": self.units in (None, *get_args(Units)),
            "time_limit_s must be above 0": self.time_limit_s is None or self.time_limit_s > 0,
        }
        for demand, is_met in demands.items():
            if not is_met:
                raise ValueError(f"An exporter's {demand}")
