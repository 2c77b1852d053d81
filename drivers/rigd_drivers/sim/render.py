"""Draws textured rectangles through a pinhole, at sub-pixel accuracy.

A rectangle reaches the picture by one homography, so each costs one small warp. Bodies are painted
from far to near.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.sim.kinematics import Array

Image = NDArray[Any]

NEAREST_M = 0.01
SIZES_PER_OCTAVE = 2
CORNERS = np.array([[0.0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])


class Texture:
    """An opaque RGBA picture, with smaller copies so that it does not alias from afar."""

    def __init__(self, rgba: Image, oversampling: int = 1) -> None:
        self.oversampling = oversampling  # Above 1 it is drawn sharper, at a cost.
        self._rgba = rgba
        self._copies: dict[tuple[int, int], Image] = {}

    def fitted(self, width_px: float, height_px: float) -> Image:
        """A copy with about one texel for each pixel that it will cover."""
        height, width = self._rgba.shape[:2]
        size = (min(_nearest_size_px(width_px), width), min(_nearest_size_px(height_px), height))
        if size not in self._copies:
            self._copies[size] = cv2.resize(self._rgba, size, interpolation=cv2.INTER_AREA)
        return self._copies[size]


def _nearest_size_px(length_px: float) -> int:
    step = round(SIZES_PER_OCTAVE * math.log2(max(length_px, 1)))
    return round(math.pow(2, step / SIZES_PER_OCTAVE))


@dataclass(frozen=True)
class Shape:
    """A convex set of faces, each a 4x3 matrix: its rightward edge, downward edge and corner."""

    faces: Array
    textures: Sequence[Texture]
    centre: Array  # Homogeneous.


class Body(NamedTuple):
    shape: Shape
    world_from_shape: Array


@dataclass
class Canvas:
    rgba: Image
    inverse_depth: Image | None  # Which, unlike depth, is linear across a plane's picture.


def draw_ground(texels: Image, homography: Array, size: tuple[int, int], *, depth: bool) -> Canvas:
    """A plane that fills the picture, mirrored beyond its texture's edges."""
    warp = homography @ _face_from_texels(texels)
    rgba = cv2.warpPerspective(texels, warp, size, borderMode=cv2.BORDER_REFLECT)
    return Canvas(rgba, _inverse_depth(homography, size) if depth else None)


def draw(canvas: Canvas, projection: Array, bodies: Sequence[Body]) -> None:
    """Paints bodies on the canvas. `projection` is the 3x4 matrix from the world to pixels."""
    if not bodies:
        return
    placed = [(projection @ body.world_from_shape, body.shape) for body in bodies]
    placed.sort(key=lambda item: -float(item[0][2] @ item[1].centre))
    homographies = np.concatenate([matrix @ shape.faces for matrix, shape in placed])
    textures = [texture for _, shape in placed for texture in shape.textures]
    corners = homographies @ CORNERS
    seen = np.flatnonzero((np.linalg.det(homographies) > 0) & (corners[:, 2].min(1) > NEAREST_M))
    outlines = corners[seen, :2] / corners[seen, 2:]
    height, width = canvas.rgba.shape[:2]
    starts = np.maximum(outlines.min(2) - 1, 0).astype(int).tolist()
    stops = np.minimum(outlines.max(2) + 3, (width, height)).astype(int).tolist()
    edges = np.linalg.norm(outlines[:, :, [2, 2]] - outlines[:, :, [3, 1]], axis=1).tolist()
    for face, (left, top), (right, bottom), edge_px in zip(seen, starts, stops, edges, strict=True):
        if right > left and bottom > top:
            to_window = np.array([[1.0, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homographies[face]
            window = (slice(top, bottom), slice(left, right))
            _paint(canvas, window, to_window, textures[face], edge_px)


def _paint(
    canvas: Canvas,
    window: tuple[slice, slice],
    homography: Array,
    texture: Texture,
    edge_px: Sequence[float],
) -> None:
    behind = canvas.rgba[window]
    size = (behind.shape[1], behind.shape[0])
    patch = _warp(texture, homography, size, edge_px)
    # The warp fades to transparent black at the face's edge, which is what smooths it.
    coverage = cv2.extractChannel(patch, 3)
    uncovered = cv2.merge([cv2.bitwise_not(coverage)] * 4)
    cv2.add(patch, cv2.multiply(behind, uncovered, scale=1 / 255), dst=behind)
    if canvas.inverse_depth is not None:
        plane = _inverse_depth(homography, size)
        np.copyto(canvas.inverse_depth[window], plane, where=coverage > 127)


def _warp(
    texture: Texture, homography: Array, size: tuple[int, int], edge_px: Sequence[float]
) -> Image:
    scale = texture.oversampling
    texels = texture.fitted(scale * edge_px[0], scale * edge_px[1])
    warp = homography @ _face_from_texels(texels)
    if scale == 1:
        return cv2.warpPerspective(texels, warp, size)
    shift = (scale - 1) / 2
    enlarged = np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]]) @ warp
    large = cv2.warpPerspective(texels, enlarged, (size[0] * scale, size[1] * scale))
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def _face_from_texels(texels: Image) -> Array:
    height, width = texels.shape[:2]
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def _inverse_depth(homography: Array, size: tuple[int, int]) -> Image:
    per_column, per_row, constant = np.linalg.inv(homography)[2].astype(np.float32)
    columns, rows = (np.arange(length, dtype=np.float32) for length in size)
    plane: Image = np.add.outer(rows * per_row + constant, columns * per_column)
    return plane
