"""Finds the outline of a thing again in another picture, and says how far the camera has turned.

Fingers are often plain, and what lies behind them changes. So an outline is only a set of points on
edges, with their directions, and it does not matter which side of an edge is the darker.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.geometry import rigid

# Lengths are in pixels of a picture about 320 wide.
CELL_PX = 5  # One point a cell, so that a printed thing cannot outvote a plain one.
RIM_PX = 4
LEAST_SLOPE = 2.5  # In grey levels a pixel. An edge is found again down to half of it.
MOST_SLANT = 0.3  # The tangent of the angle by which an edge may differ from the outline's.
ON_EDGE_PX = 0.7
REACHES_PX = (4, 2, 2)  # How far to each side of a point its edge is looked for, step by step.
LEAST_GAP_PX = 12
SEARCH_SHRINK = 2
SEARCH_ROLLS_DEG = (0, -2.5, 2.5, -6, 6)
SEARCH_PX = 64
# A fit pays for a turn, and for a stretch, as much as for this many points that are a pixel off.
TURN_COST_PER_DEG, STRETCH_COST_PER_PX = 0.1, 2.0


class Edges:
    """The slopes of a grey picture."""

    def __init__(self, grey: Array) -> None:
        smooth = cv2.GaussianBlur(grey, (3, 3), 0)
        self.size = np.array(grey.shape[::-1])
        self.x, self.y = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))

    def offsets_px(self, xy: Array, normals: Array, reach_px: int) -> Array:
        """How far along each normal the nearest edge of its direction lies. NaN if none does."""
        steps = np.arange(-reach_px - 1, reach_px + 2, dtype=np.float32)[:, None]
        xy = np.nan_to_num(xy).clip(-self.size, 2 * self.size)  # OpenCV may crash on wild places.
        (x, y), (nx, ny) = xy.T.astype(np.float32), normals.T.astype(np.float32)
        at = x + steps * nx, y + steps * ny
        gx, gy = (cv2.remap(slope, *at, cv2.INTER_LINEAR) for slope in (self.x, self.y))
        along, across = np.abs(gx * nx + gy * ny), np.abs(gx * ny - gy * nx)[1:-1]
        before, here, after = along[:-2], along[1:-1], along[2:]
        is_edge = (here > before) & (here >= after) & (here > LEAST_SLOPE / 2)
        is_edge &= across < MOST_SLANT * here
        nearest = np.where(is_edge, np.abs(steps[1:-1]), np.inf).argmin(axis=0), np.arange(len(x))
        before, here, after = before[nearest], here[nearest], after[nearest]
        peak = (after - before) / np.maximum(2 * (2 * here - before - after), 1e-6)
        return np.where(is_edge[nearest], nearest[0] - reach_px + peak, np.nan)

    @cached_property
    def directions(self) -> Array:
        """A shrunk map of the edges' doubled angles, with a rim of SEARCH_PX."""
        weight = 1 / (self.x**2 + self.y**2 + LEAST_SLOPE**2)
        doubled = cv2.merge([(self.x**2 - self.y**2) * weight, 2 * self.x * self.y * weight])
        rim = SEARCH_PX // SEARCH_SHRINK
        return np.pad(cv2.pyrDown(doubled), ((rim, rim), (rim, rim), (0, 0)))


@dataclass(frozen=True)
class Match:
    """Where an outline is in a picture."""

    turn: Array  # The camera's, since the outline was taken, as a rotation vector.
    found: Array  # For each point, whether its edge is there.
    parted_px: float  # How far its two parts have each moved apart, if it has two.
    share: float  # That is found, of the points that are still in the picture.


@dataclass(frozen=True)
class Outline:
    xy: Array
    normals: Array

    @classmethod
    def of(cls, edges: Edges) -> Self:
        """The steepest edge in each cell of a picture."""
        slope = cv2.magnitude(edges.x, edges.y)
        columns, rows = (edges.size - 2 * RIM_PX) // CELL_PX
        inner = slope[RIM_PX : RIM_PX + rows * CELL_PX, RIM_PX : RIM_PX + columns * CELL_PX]
        cells = inner.reshape(rows, CELL_PX, columns, CELL_PX).swapaxes(1, 2)
        within = np.divmod(cells.reshape(rows, columns, -1).argmax(axis=2), CELL_PX)
        y, x = (np.indices((rows, columns)) * CELL_PX + within + RIM_PX).reshape(2, -1)
        steep = slope[y, x] > LEAST_SLOPE
        y, x = y[steep], x[steep]
        xy = np.column_stack([x, y]).astype(float)
        normals = np.column_stack([edges.x[y, x], edges.y[y, x]]) / slope[y, x, None]
        if not len(xy):
            return cls(xy, normals)
        offsets_px = edges.offsets_px(xy, normals, 0)
        return cls(xy + offsets_px[:, None] * normals, normals).only(np.isfinite(offsets_px))

    def __len__(self) -> int:
        return len(self.xy)

    def only(self, keep: Array) -> Self:
        return type(self)(self.xy[keep], self.normals[keep])

    @cached_property
    def parting(self) -> Array:
        """If it is in two parts, as open fingers are, each point's way out from the gap."""
        spread = self.xy - self.xy.mean(axis=0)
        axis = np.linalg.eigh(spread.T @ spread)[1][:, -1]
        along, quarter = spread @ axis, len(self) // 4
        middle = np.sort(along)[quarter:-quarter]
        widest = np.diff(middle).argmax()
        is_parted = middle[widest + 1] - middle[widest] > LEAST_GAP_PX
        return np.asarray(np.where(along > middle[widest], 1, -1)[:, None] * axis * is_parted)

    def in_place(self, edges: Edges) -> Array:
        """For each point, whether its edge is where it was."""
        return np.asarray(np.abs(edges.offsets_px(self.xy, self.normals, 1)) < ON_EDGE_PX)

    def visible_px(self, turn: Array, size: Array, focal_px: float) -> float:
        """How far a turn of the camera would move the edges, as a root mean square."""
        across = ((_turned(self.xy, turn, size, focal_px) - self.xy) * self.normals).sum(axis=1)
        return float(np.sqrt(np.mean(across**2)))

    def match(self, edges: Edges, focal_px: float, guess: Array) -> Match:
        """Fit the camera's turn from a guess. A slight stretch allows for parallax and the lens."""
        spread = self.xy - self.xy.mean(axis=0)
        x, y = spread.T / np.sqrt((spread**2).sum(axis=1).mean())
        stretches = np.array([[x, 0 * x], [0 * y, y], [y, x]]).transpose(2, 1, 0)
        stretches = np.dstack([stretches, self.parting])
        flows = np.dstack([turn_flows(self.xy, edges.size, focal_px), stretches])
        slopes = np.einsum("pa,pak->pk", self.normals, flows)
        costs = np.repeat([TURN_COST_PER_DEG * np.degrees(1) ** 2, STRETCH_COST_PER_PX], [3, 4])
        fit = np.append(guess, np.zeros(4))
        for reach_px in REACHES_PX:
            xy = _turned(self.xy, fit[:3], edges.size, focal_px) + stretches @ fit[3:]
            offsets_px = edges.offsets_px(xy, self.normals, reach_px)
            seen, left_px = np.isfinite(offsets_px), np.nan_to_num(offsets_px)
            step = np.zeros(len(fit))
            for width_px in (reach_px / 2, ON_EDGE_PX / 2):
                weighted = slopes.T * (seen / (1 + ((left_px - slopes @ step) / width_px) ** 2))
                normal = weighted @ slopes + np.diag(costs)
                step = np.linalg.solve(normal, weighted @ left_px - costs * fit)
            fit += step
            if np.abs(slopes @ step).max() < ON_EDGE_PX / 2:
                break
        found = seen & (np.abs(left_px - slopes @ step) < ON_EDGE_PX)
        inside = ((xy > RIM_PX / 2) & (xy < edges.size - RIM_PX / 2)).all(axis=1)
        share = (found & inside).sum() / max(inside.sum(), len(self) / 2)
        return Match(fit[:3], found, abs(fit[-1]), share)

    def search(self, edges: Edges, focal_px: float) -> Array:
        """Guess a turn that is too large to follow. It costs several times what `match` does."""
        centre, best = self.xy.mean(axis=0), (-np.inf, self.xy)
        angles = np.arctan2(self.normals[:, 1], self.normals[:, 0])
        reach = SEARCH_PX // SEARCH_SHRINK
        for roll in np.radians(SEARCH_ROLLS_DEG):
            xy = (self.xy - centre) @ rigid((0, 0, roll))[:2, :2].T + centre
            cells = (xy.clip(0, edges.size - 2) / SEARCH_SHRINK).round().astype(int)
            (left, top), (width, height) = cells.min(axis=0), np.ptp(cells, axis=0) + 1
            template, doubled = np.zeros((height, width, 2), np.float32), 2 * (angles + roll)
            template[cells[:, 1] - top, cells[:, 0] - left] = np.c_[
                np.cos(doubled), np.sin(doubled)
            ]
            area = edges.directions[top : top + height + 2 * reach, left : left + width + 2 * reach]
            _, score, _, where = cv2.minMaxLoc(cv2.matchTemplate(area, template, cv2.TM_CCORR))
            if score > best[0]:
                best = score, xy + (np.array(where) - reach) * SEARCH_SHRINK
        flows = turn_flows((self.xy + best[1]) / 2, edges.size, focal_px).reshape(-1, 3)
        return np.asarray(np.linalg.lstsq(flows, (best[1] - self.xy).ravel())[0])


def _turned(xy: Array, turn: Array, size: Array, focal_px: float) -> Array:
    """Where points are seen after the camera has turned."""
    rotation = cv2.Rodrigues(turn)[0]
    rays = (xy - size / 2) / focal_px @ rotation[:2] + rotation[2]
    return np.asarray(rays[:, :2] / rays[:, 2:] * focal_px + size / 2)


def turn_flows(xy: Array, size: Array, focal_px: float) -> Array:
    """How points move under a small turn, as [point, axis of the picture, axis of the turn]."""
    x, y = ((xy - size / 2) / focal_px).T
    flows = np.array([[x * y, -1 - x * x, y], [1 + y * y, -x * y, -x]])
    return np.asarray(focal_px * flows.transpose(2, 0, 1))
