"""Draws textured rectangles through a pinhole, at sub-pixel accuracy.

A rectangle reaches the picture by one homography, so each costs one small warp. Bodies are painted
from far to near. Under a rolling shutter each row has a homography of its own, which lies between
those of three instants: the top row's, the middle row's and the bottom row's.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.sim.kinematics import Array

Image = NDArray[Any]

EDGE_ON = 1e-9  # A face with a smaller determinant has no area, and OpenCV crashes on warping it.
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


def draw_ground(
    texels: Image, homographies: Array, size: tuple[int, int], *, depth: bool
) -> Canvas:
    """A plane that fills the picture, mirrored beyond its texture's edges."""
    rows = _of_rows(homographies, size[1], slice(None))
    rgba = _sample(texels, rows @ _face_from_texels(texels), size, cv2.BORDER_REFLECT)
    return Canvas(rgba, _inverse_depth(rows, size) if depth else None)


def draw(canvas: Canvas, projections: Array, scenes: Sequence[Sequence[Body]]) -> None:
    """Paints bodies. Each instant has a scene, and a 3x4 matrix from the world to pixels."""
    if not scenes[0]:
        return
    matrices = projections @ np.array([[b.world_from_shape for b in s] for s in scenes]).swapaxes(
        0, 1
    )
    placed = list(zip(matrices, (body.shape for body in scenes[0]), strict=True))
    middle = len(scenes) // 2
    placed.sort(key=lambda item: -float(item[0][middle, 2] @ item[1].centre))
    homographies = np.concatenate([matrix @ shape.faces[:, None] for matrix, shape in placed])
    textures = [texture for _, shape in placed for texture in shape.textures]
    corners = homographies @ CORNERS  # [face, instant, coordinate, corner]
    is_facing = np.linalg.det(homographies).min(axis=1) > EDGE_ON
    seen = np.flatnonzero(is_facing & (corners[:, :, 2].min((1, 2)) > NEAREST_M))
    outlines = corners[seen, :, :2] / corners[seen, :, 2:]
    height, width = canvas.rgba.shape[:2]
    starts = np.maximum(outlines.min((1, 3)) - 1, 0).astype(int).tolist()
    stops = np.minimum(outlines.max((1, 3)) + 3, (width, height)).astype(int).tolist()
    outlines = outlines[:, middle]
    edges = np.linalg.norm(outlines[:, :, [2, 2]] - outlines[:, :, [3, 1]], axis=1).tolist()
    for face, (left, top), (right, bottom), edge_px in zip(seen, starts, stops, edges, strict=True):
        if right > left and bottom > top:
            to_window = np.array([[1.0, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homographies[face]
            window = (slice(top, bottom), slice(left, right))
            _paint(canvas, window, _of_rows(to_window, height, window[0]), textures[face], edge_px)


def _of_rows(homographies: Array, height: int, rows: slice) -> Array:
    """One homography for each of these rows, or just one if there is only one instant."""
    if len(homographies) == 1:
        return homographies
    return (_row_weights(height)[rows] @ homographies.reshape(3, 9)).reshape(-1, 3, 3)


@functools.cache
def _row_weights(height: int) -> Array:
    """Each row's shares of the three instants, which put a parabola through them."""
    x = 2 * (np.arange(height) + 0.5) / height - 1
    return np.column_stack([x * (x - 1) / 2, 1 - x * x, x * (x + 1) / 2])


def _sample(texels: Image, warps: Array, size: tuple[int, int], border: int) -> Image:
    if len(warps) == 1:
        return cv2.warpPerspective(texels, warps[0], size, borderMode=border)
    x, y, scale = _unwarped(warps, size)
    return cv2.remap(texels, x / scale, y / scale, cv2.INTER_LINEAR, borderMode=border)


def _unwarped(warps: Array, size: tuple[int, int], parts: slice = slice(None)) -> Image:
    """Where each pixel comes from, as [homogeneous coordinate, row, column]."""
    per_column, per_row, constant = np.linalg.inv(warps)[:, parts].T
    lines = np.empty((len(constant), size[1], 2), np.float32)
    lines[..., 0], lines[..., 1] = per_column, per_row * np.arange(size[1]) + constant
    return lines @ np.array([np.arange(size[0]), np.ones(size[0])], np.float32)


def _paint(
    canvas: Canvas,
    window: tuple[slice, slice],
    homographies: Array,
    texture: Texture,
    edge_px: Sequence[float],
) -> None:
    behind = canvas.rgba[window]
    size = (behind.shape[1], behind.shape[0])
    patch = _warp(texture, homographies, size, edge_px)
    # The warp fades to transparent black at the face's edge, which is what smooths it.
    coverage = cv2.extractChannel(patch, 3)
    uncovered = cv2.merge([cv2.bitwise_not(coverage)] * 4)
    cv2.add(patch, cv2.multiply(behind, uncovered, scale=1 / 255), dst=behind)
    if canvas.inverse_depth is not None:
        plane = _inverse_depth(homographies, size)
        np.copyto(canvas.inverse_depth[window], plane, where=coverage > 127)


def _warp(
    texture: Texture, homographies: Array, size: tuple[int, int], edge_px: Sequence[float]
) -> Image:
    scale = texture.oversampling
    texels = texture.fitted(scale * edge_px[0], scale * edge_px[1])
    warps = homographies @ _face_from_texels(texels)
    if scale == 1:
        return _sample(texels, warps, size, cv2.BORDER_CONSTANT)
    shift = (scale - 1) / 2
    enlarged = np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]]) @ warps
    enlarged = enlarged.repeat(scale if len(warps) > 1 else 1, axis=0)
    large = _sample(texels, enlarged, (size[0] * scale, size[1] * scale), cv2.BORDER_CONSTANT)
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def _face_from_texels(texels: Image) -> Array:
    height, width = texels.shape[:2]
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def _inverse_depth(homographies: Array, size: tuple[int, int]) -> Image:
    plane: Image = _unwarped(homographies, size, slice(2, 3))[0]
    return plane
