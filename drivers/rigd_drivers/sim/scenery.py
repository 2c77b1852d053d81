"""The shapes and textures of the table, the arms, the board and a passer-by."""

import functools
import itertools
import math

import cv2
import numpy as np

from rigd_drivers.sim.kinematics import (
    FINGER_M,
    GRIPPER_OPEN_M,
    HAND_M,
    LINK_M,
    Array,
    Vector,
    pose,
)
from rigd_drivers.sim.layout import BOARD_SPEC
from rigd_drivers.sim.render import Body, Image, Shape, Texture

TABLE_M = 1.2
TABLE_FACE = np.array(
    [[0, TABLE_M, -TABLE_M / 2], [TABLE_M, 0, -TABLE_M / 2], [0, 0, 0], [0, 0, 1]]
)
TEXEL_M = 0.001
BOARD_TEXEL_MM = 0.25
BOARD_MARGIN_MM = 12
BOARD_INK, BOARD_PAPER = 25, 228
FINGER_THICKNESS_M = 0.014
# A loop of cable beside the hand, in the flange's frame.
CABLE_ENDS_M = np.array([[-HAND_M, 0.04, 0.018, 1], [0, 0.045, -0.01, 1]])
CABLE_BOW_M = np.array([0.12, 0, 0.05, 0])
CABLE_PIECES = 8
CABLE_PIECE_M, CABLE_RADIUS_M = 0.04, 0.004
CABLE_SWING_SHARE = 0.4  # Of a free mass's swing, as both its ends are held.
SHADES = (0.8, 0.9, 0.75, 0.85, 0.6, 1.0)  # Of a box's faces, so that its edges show.

WOOD, ORANGE, STEEL, BLUE, SKIN = (
    (150, 132, 108),
    (200, 120, 55),
    (150, 155, 165),
    (70, 105, 170),
    (205, 160, 135),
)


@functools.cache
def table() -> Texture:
    side = round(TABLE_M / TEXEL_M)
    return Texture(_mottled((side, side), WOOD, contrast=42, patch_sizes=(60, 19, 7), seed=0))


@functools.cache
def blocks() -> tuple[Body, ...]:
    """Things that stand still, clear of the arms and the board."""
    places = [(0.2, 0.12, 0.4, BLUE), (0.19, -0.17, -0.3, ORANGE), (0.02, 0.27, 1.0, STEEL)]
    return tuple(
        Body(_box((-0.02, -0.02, 0), (0.02, 0.02, 0.04), colour), pose((x, y, 0), (0, 0, turn)))
        for x, y, turn, colour in places
    )


def arm(links: list[Array], opening_m: float, *, fixed_finger: bool) -> list[Body]:
    turret, upper_arm, forearm, _, _, flange = links
    finger = _box(
        (0, -FINGER_THICKNESS_M / 2, -0.01), (FINGER_M, FINGER_THICKNESS_M / 2, 0.01), BLUE
    )
    left_m = ((GRIPPER_OPEN_M if fixed_finger else opening_m) + FINGER_THICKNESS_M) / 2
    return [
        Body(_box((-0.04, -0.04, -0.06), (0.04, 0.04, 0.05), STEEL), turret),
        Body(_box((0, -0.024, -0.022), (LINK_M, 0.024, 0.022), ORANGE), upper_arm),
        Body(_box((0, -0.02, -0.018), (LINK_M, 0.02, 0.018), STEEL), forearm),
        Body(_box((-HAND_M, -0.04, -0.018), (0, 0.04, 0.018), ORANGE), flange),
        Body(finger, flange @ pose((0, left_m, 0))),
        Body(finger, flange @ pose((0, left_m - FINGER_THICKNESS_M - opening_m, 0))),
    ]


def cable(flange: Array, swung_flange: Array) -> list[Body]:
    """A loop whose ends move with the flange, and whose middle swings behind it."""
    along = np.linspace(0, 1, CABLE_PIECES + 1)[:, None]
    slack = np.sin(math.pi * along)
    loop = CABLE_ENDS_M[0] + along * np.diff(CABLE_ENDS_M, axis=0) + slack * CABLE_BOW_M
    points = loop @ flange.T + CABLE_SWING_SHARE * slack * (loop @ (swung_flange - flange).T)
    low, high = (0, -CABLE_RADIUS_M, -CABLE_RADIUS_M), (CABLE_PIECE_M, *[CABLE_RADIUS_M] * 2)
    pieces = []
    for start, end in itertools.pairwise(points[:, :3]):
        x, _, z = flange[:3, :3].T @ (end - start)
        placed = flange @ pose((0, 0, 0), (0, -math.atan2(z, x), 0))
        placed[:3, 0], placed[:3, 3] = (end - start) / CABLE_PIECE_M, start
        pieces.append(Body(_box(low, high, SKIN), placed))
    return pieces


def person(world_from_person: Array) -> Body:
    return Body(_box((-0.035, 0, -0.02), (0.035, 0.35, 0.02), SKIN), world_from_person)


@functools.cache
def board() -> Shape:
    """The calibration board, the right way up for the top camera."""
    grid, square, marker, dictionary = BOARD_SPEC.split(":")
    columns, rows = map(int, grid.split("x"))
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{dictionary}"))
    pattern = cv2.aruco.CharucoBoard((columns, rows), float(square), float(marker), codes)
    size_mm = np.array([columns, rows]) * float(square) + 2 * BOARD_MARGIN_MM
    size = (round(size_mm[0] / BOARD_TEXEL_MM), round(size_mm[1] / BOARD_TEXEL_MM))
    white = pattern.generateImage(size, marginSize=round(BOARD_MARGIN_MM / BOARD_TEXEL_MM))
    grey = np.where(white, np.uint8(BOARD_PAPER), np.uint8(BOARD_INK))
    width_m, height_m = size_mm / 1e3
    face = [[0, height_m, -height_m / 2], [width_m, 0, -width_m / 2], [0, 0, 0], [0, 0, 1]]
    texture = Texture(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGBA), oversampling=2)
    # Sorted as if it lay deeper, so that it never hides an arm that hovers over its far edge.
    return Shape(np.array([face]), [texture], np.array([0, 0, -0.3, 1]))


@functools.cache
def _box(low: tuple[float, ...], high: tuple[float, ...], colour: tuple[int, ...]) -> Shape:
    start = np.array([*low, 1.0])
    edges = np.diag(np.array([*high, 1.0]) - start)
    faces = []
    for axis in range(3):
        first, second = edges[(axis + 1) % 3], edges[(axis + 2) % 3]
        faces += [(first, second, start), (second, first, start + edges[axis])]
    textures = []
    for index, ((right, down, _), shade) in enumerate(zip(faces, SHADES, strict=True)):
        size = (round(2 * right.sum() / TEXEL_M), round(2 * down.sum() / TEXEL_M))
        paint = np.multiply(colour, shade)
        textures.append(Texture(_mottled(size, paint, 55, patch_sizes=(38, 17), seed=index)))
    return Shape(np.array(faces).transpose(0, 2, 1), textures, start + edges.sum(axis=0) / 2)


def _mottled(
    size: tuple[int, int], colour: Vector, contrast: int, patch_sizes: tuple[int, ...], seed: int
) -> Image:
    """Overlaid grids of random greys, which give corners to track at every distance."""
    random = np.random.default_rng([seed, *size])
    grey = np.zeros(size[::-1], np.int16)
    limit = round(contrast * 1.5 / len(patch_sizes))
    for patch in patch_sizes:
        shape = (size[1] // patch + 1, size[0] // patch + 1)
        patches = random.integers(-limit, limit + 1, shape, dtype=np.int16)
        grey += cv2.resize(patches, size, interpolation=cv2.INTER_NEAREST)
    channels = [np.clip(grey + round(level), 12, 240).astype(np.uint8) for level in colour]
    return np.dstack([*channels, np.full_like(channels[0], 255)])
