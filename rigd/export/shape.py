"""What every episode of one export must have in common."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from rigd.episode.video import Codec

MILLIMETRE_M = 0.001


class Element(BaseModel, frozen=True):
    """One number of a vector, such as a joint's position."""

    name: str
    unit: str
    convention: str
    part: str  # Such as "left_arm" or "gripper".


class CameraShape(BaseModel, frozen=True):
    width: int
    height: int
    codec: Codec  # Episodes may differ in it. The first decides.


class DepthShape(BaseModel, frozen=True):
    width: int
    height: int
    scale_m: float

    @property
    def in_millimetres(self) -> bool:
        """Whether a count is a millimetre, which a RealSense reports in single precision."""
        return abs(self.scale_m / MILLIMETRE_M - 1) < 1e-6

    def metres(self, counts: NDArray[Any]) -> NDArray[np.float32]:
        """A picture in metres. Single precision keeps all 16 bits of its counts."""
        return np.asarray(counts * self.scale_m, np.float32)


class Shape(BaseModel, frozen=True):
    fps: int | None
    vectors: dict[str, tuple[Element, ...]]
    cameras: dict[str, CameraShape]
    depth: dict[str, DepthShape]


def difference(first: Shape, other: Shape) -> str | None:
    """The first difference between two shapes, as the end of a sentence."""
    for (what, ours), (_, theirs) in zip(_traits(first), _traits(other), strict=False):
        if ours != theirs:
            return f"{what}: {ours} against {theirs}"
    return None


def _traits(shape: Shape) -> Iterator[tuple[str, str]]:
    """What is compared, as pairs of a description and a value.

    Each list comes before its members, so two shapes keep in step up to a difference.
    """
    yield "their cameras", _listed([*shape.cameras, *shape.depth])
    yield "their streams", _listed(list(shape.vectors))
    yield "their rate", f"{shape.fps} Hz"
    for key, elements in shape.vectors.items():
        yield f"the order or the names in {key}", _listed([each.name for each in elements])
        for each in elements:
            yield f"the unit of {each.name} in {key}", f"'{each.unit}'"
            yield f"the convention of {each.name} in {key}", f"'{each.convention}'"
    for name, camera in shape.cameras.items():
        yield f"the size of {name}", f"{camera.width}x{camera.height}"
    for name, depth in shape.depth.items():
        yield f"the size of {name}", f"{depth.width}x{depth.height}"
        yield f"the unit of {name}", f"{depth.scale_m:.6g} m"


def _listed(names: list[str]) -> str:
    return f"[{', '.join(names)}]"
