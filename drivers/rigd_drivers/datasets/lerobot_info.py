"""A LeRobot dataset's `meta/info.json`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.words import says

INFO = Path("meta/info.json")


class Feature(BaseModel):
    dtype: str = ""
    shape: list[int | None] | None = None
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None  # Its name in early sets.

    def is_depth(self, key: str) -> bool:
        said = {**(self.video_info or {}), **(self.info or {})}
        return bool(said.get("is_depth_map") or said.get("video.is_depth_map")) or says(
            key, {"depth"}
        )

    def element_names(self) -> tuple[str, ...]:
        """They come as a list, a list in a list, lists by group, or positions by name."""
        return tuple(_flatten(self.names))


class Info(BaseModel):
    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    chunks_size: int = Field(1000, gt=0)
    data_path: str | None = None
    video_path: str | None = None

    def keys(self, dtype: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature.dtype == dtype]


def read_info(root: Path) -> Info:
    path = root / INFO
    try:
        return Info.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise DatasetError(
            f"{path} is not a LeRobot v2 or v3 description: {where + ': ' if where else ''}"
            f"{first['msg']}."
        ) from error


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
