"""A LeRobot dataset's description: `meta/info.json`, and GR00T's `meta/modality.json`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from rigd_drivers.datasets import DatasetError, limits
from rigd_drivers.datasets.words import says
from rigd_drivers.files import read_text

INFO = Path("meta/info.json")
MODALITY = Path("meta/modality.json")  # It names the parts of these vectors.
VECTORS = ("observation.state", "action")
NUMBERS = ("float", "int", "uint", "double", "bool", "timestamp", "duration")
PICTURES = ("video", "image")
TEXT = ("str", "large_string", "utf8", "text", "language")


class Feature(BaseModel):
    dtype: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = ""
    shape: list[int | None] | None = None
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None  # Its name in early sets.

    def is_numbers(self) -> bool:
        size = math.prod(side or 1 for side in self.shape or ())
        return self.dtype.startswith(NUMBERS) and size <= limits.WIDEST

    def is_depth(self, key: str) -> bool:
        said = {**(self.video_info or {}), **(self.info or {})}
        is_stated = said.get("is_depth_map") or said.get("video.is_depth_map")
        return bool(is_stated) or says(key, {"depth"})

    def element_names(self) -> tuple[str, ...]:
        """The names as a flat tuple. They come as lists, lists by group, or positions by name."""
        return tuple(_flatten(self.names))


class Info(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    robot_type: Any = None
    chunks_size: int = Field(1000, gt=0)
    total_episodes: Any = None  # Only early path templates need it.
    data_path: str | None = None
    video_path: str | None = None

    def possible_cameras(self) -> list[str]:
        return [k for k, each in self.features.items() if not each.dtype.startswith(NUMBERS + TEXT)]

    def notes(self) -> Iterator[str]:
        """A sentence on each feature that may go unjudged."""
        for key, feature in self.features.items():
            if not feature.dtype.startswith(NUMBERS + TEXT) and feature.dtype not in PICTURES:
                yield (
                    f"`{key}` has the unknown dtype '{feature.dtype}', so it is read only where "
                    "it has a video."
                )
            elif feature.dtype.startswith(NUMBERS) and not feature.is_numbers():
                yield f"`{key}` is not read: it has over {limits.WIDEST} numbers in a row."


class _Part(BaseModel):
    start: int = Field(ge=0)
    end: int
    original_key: str | None = None


class _Modality(BaseModel):
    state: dict[str, _Part] = {}
    action: dict[str, _Part] = {}


def read_info(root: Path) -> Info:
    path = root / INFO
    text = limits.read_within(path, limits.DESCRIPTION_BYTES).decode("utf-8-sig", "replace")
    try:
        info = Info.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise DatasetError(
            f"{path} is not a LeRobot v2 or v3 description in UTF-8: "
            f"{where + ': ' if where else ''}{first['msg']}."
        ) from error
    limits.require(path, len(info.features), limits.MOST_COLUMNS, "features")
    return info


def part_names(root: Path) -> dict[str, tuple[str, ...]]:
    """The names of the elements of each vector whose parts in `modality.json` leave no hole."""
    try:
        modality = _read_modality(root)
    except (OSError, ValidationError):
        return {}
    found = {}
    for key, parts in zip(VECTORS, (modality.state, modality.action), strict=True):
        names = {
            index: f"{name}_{index - part.start}"
            for name, part in parts.items()
            if part.original_key in (None, key)
            for index in range(part.start, min(part.end, limits.WIDEST))
        }
        if names.keys() == set(range(len(names))):
            found[key] = tuple(names[index] for index in range(len(names)))
    return found


def modality_notes(root: Path) -> Iterator[str]:
    try:
        if (root / MODALITY).exists():
            _read_modality(root)
    except (OSError, ValidationError) as error:
        why = error.strerror if isinstance(error, OSError) else error.errors()[0]["msg"]
        yield f"{MODALITY} cannot be read, so it does not name the arms' parts: {why}."


def _read_modality(root: Path) -> _Modality:
    text = read_text(root / MODALITY, limits.DESCRIPTION_BYTES, errors="replace")
    return _Modality.model_validate_json(text)


def _flatten(names: Any) -> list[str]:
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        if len(names) > 1:
            return [f"{group}.{name}" for group, own in names.items() for name in _flatten(own)]
        names = list(names.values())
    if isinstance(names, list):
        return [name for part in names for name in _flatten(part)]
    return [] if names is None else [str(names)]
