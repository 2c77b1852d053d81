"""Rigs with known truth, and their sweeps. No projection or kinematics here is the solver's."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from rigd_calib.board import Board
from rigd_calib.detect import Detector, opencv_board
from rigd_calib.model import Calibration, Camera
from rigd_calib.sweep import CameraSweep, Sweep

BOARD = Board.parse("7x5:40:30:4X4_50")
TEXTURE_PX_PER_MM = 4
MARGIN_MM = 20
BACKGROUND = 110
BLOCK_PX = 8
CORNER_NOISE_PX = 0.08  # In each axis; benchmarks/calibration.py compares it with pictures.
MISSED_CORNERS = 0.03
SECOND_NS = 1_000_000_000


def pose(turn=(0, 0, 0), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = cv2.Rodrigues(np.array(turn, float))[0], shift
    return matrix


def apart(first, second):
    """Millimetres and degrees."""
    step = np.linalg.inv(first) @ np.array(second)
    turn = Rotation.from_matrix(step[:3, :3]).magnitude()
    return 1000 * np.linalg.norm(step[:3, 3]), np.degrees(turn)


def direction(random):
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


@dataclass(frozen=True)
class TrueCamera:
    pose: np.ndarray
    size: tuple = (640, 480)
    focal: float = 610
    centre: tuple = (320, 240)
    distortion: tuple = (0.1, -0.2, 0, 0, 0)
    fisheye: bool = False

    def bumped(self, mm=(0, 0, 0), deg=(0, 0, 0)):
        return replace(self, pose=self.pose @ pose(np.radians(deg), np.divide(mm, 1000)))

    def distort(self, x, y):
        r2 = x * x + y * y
        if self.fisheye:
            angle = np.arctan(np.sqrt(r2))
            gain = angle * np.polyval([*self.distortion[::-1], 1], angle**2) / np.sqrt(r2 + 1e-18)
            return x * gain, y * gain
        k1, k2, p1, p2, k3 = self.distortion
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        return (
            x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
            y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
        )

    def stored(self):
        (cx, cy), f = self.centre, self.focal
        return Camera(
            model="fisheye" if self.fisheye else "pinhole",
            size=self.size,
            matrix=((f, 0, cx), (0, f, cy), (0, 0, 1)),
            distortion=self.distortion,
            world_from_camera=self.pose,
        )


def looking_in(azimuth_deg, elevation_deg, random, distance_m=0.8, size=(640, 480)):
    """A camera that faces the origin from the side of negative z, with a lens of its own."""
    turn = pose((0, np.radians(azimuth_deg), 0)) @ pose((np.radians(elevation_deg), 0, 0))
    scale = size[0] / 640
    return TrueCamera(
        turn @ pose(random.normal(0, 0.02, 3), (0, 0, -distance_m)),
        size,
        scale * random.uniform(595, 625),
        tuple(np.divide(size, 2) + scale * random.normal(0, 5, 2)),
        tuple(random.normal((0.08, -0.15, 0, 0, 0.03), (0.04, 0.03, 0.001, 0.001, 0.01))),
    )


def rig(seed, places=None, **options):
    random = np.random.default_rng([seed, 1])
    places = places or {"left": (-28, 0), "right": (28, 0), "top": (0, -25)}
    return {name: looking_in(*place, random, **options) for name, place in places.items()}


def true_calibration(cameras, board=BOARD):
    stored = {name: camera.stored() for name, camera in cameras.items()}
    return Calibration(board=str(board), world="board", cameras=stored)


@cache
def centred(board):
    return pose(shift=(*-board.size_m / 2, 0))


def still_poses(seed, count, board=BOARD, tilt_deg=28, reach_m=(0.24, 0.18, 0.15)):
    random = np.random.default_rng([seed, 2])
    turns = np.radians(random.uniform(-1, 1, (count, 3)) * (tilt_deg, tilt_deg, 35))
    shifts = random.uniform(-1, 1, (count, 3)) * reach_m
    return [pose(turn, shift) @ centred(board) for turn, shift in zip(turns, shifts, strict=True)]


def hand(seed, board=BOARD):
    """A board's pose over time: about 0.2 m/s and 25°/s, with a tremor of 0.15 mm at 9 Hz."""
    random = np.random.default_rng([seed, 3])
    hertz = random.uniform(0.8, 1.2, (3, 6)) * np.array([[0.13], [0.4], [9]])
    size = np.array([0.3, 0.3, 0.3, 0.17, 0.12, 0.11]) * np.array([[1], [0.2], [0]])
    size[2] = (0.0005,) * 3 + (0.00015,) * 3
    phase = random.uniform(0, 2 * np.pi, (3, 6))

    def at(time_s):
        step = (size * np.sin(2 * np.pi * hertz * time_s + phase)).sum(axis=0)
        return pose(step[:3], step[3:]) @ centred(board)

    return at


@cache
def _board_points(board, bend_mm):
    columns, rows = np.meshgrid(np.arange(1, board.columns), np.arange(1, board.rows))
    bend = bend_mm * (2 * columns / board.columns - 1) ** 2
    on_board = np.stack([columns * board.square_mm, rows * board.square_mm, bend], axis=-1) / 1000
    return on_board.reshape(-1, 3)


def corners(camera, world_from_board, random, board=BOARD, bend_mm=0):
    """What a detector would find, without the picture."""
    seen = np.linalg.inv(camera.pose) @ world_from_board
    points = _board_points(board, bend_mm) @ seen[:3, :3].T + seen[:3, 3]
    facing = seen[:3, 2] @ points.mean(axis=0) / np.linalg.norm(points.mean(axis=0))
    if facing < 0.45 or points[:, 2].min() < 0.05:
        return []
    rays = points[:, :2] / points[:, 2:]
    pixels = np.stack(camera.distort(*rays.T), axis=1) * camera.focal + camera.centre
    pixels += random.normal(0, CORNER_NOISE_PX, pixels.shape)
    rim = camera.size[0] / 30
    found = ((pixels > rim) & (pixels < np.subtract(camera.size, rim))).all(axis=1)
    found &= camera.fisheye or np.linalg.norm(rays, axis=1) < 0.9
    found &= random.random(len(found)) > MISSED_CORNERS
    return [(i, *pixels[i]) for i in np.flatnonzero(found)] if found.sum() >= 6 else []


@cache
def _texture(board):
    size = np.round(board.size_m * 1000 * TEXTURE_PX_PER_MM).astype(int)
    ink = np.pad(
        opencv_board(board).generateImage(size), MARGIN_MM * TEXTURE_PX_PER_MM, constant_values=255
    )
    ink = 255 - ink if board.inverted else ink
    return cv2.GaussianBlur(30 + 0.75 * ink.astype(np.float32), None, 1.8)


@lru_cache(8)
def _rays(size, focal, centre, distortion, fisheye):
    camera = TrueCamera(None, size, focal, centre, distortion, fisheye)
    target = (np.stack(np.meshgrid(*map(np.arange, size))) - np.reshape(centre, (2, 1, 1))) / focal
    rays = target.copy()
    for _ in range(60 if fisheye else 10):
        rays += target - camera.distort(*rays)
    return np.dstack(rays).astype(np.float32)


def rays_of(camera):
    return _rays(camera.size, camera.focal, camera.centre, camera.distortion, camera.fisheye)


@cache
def _noise(size):
    return 2.5 * np.random.default_rng(0).standard_normal(np.add(size[::-1], 200), np.float32)


def _around(rays, to_texture, texture):
    """The rows and columns that can show the board."""
    where = cv2.perspectiveTransform(rays[::BLOCK_PX, ::BLOCK_PX].copy(), to_texture)
    on_board = ((where > 0) & (where < texture.shape[::-1])).all(axis=2)
    left, top, width, height = BLOCK_PX * np.array(cv2.boundingRect(on_board.view(np.uint8)))
    return tuple(
        slice(max(0, start - 2 * BLOCK_PX), start + length + 2 * BLOCK_PX)
        for start, length in ((top, height), (left, width))
    )


def picture(camera, world_from_board, random, board=BOARD):
    """With distortion, blur, noise and JPEG. For speed, the far background is only noise."""
    seen = np.linalg.inv(camera.pose) @ world_from_board
    per_m, edge = 1000 * TEXTURE_PX_PER_MM, MARGIN_MM * TEXTURE_PX_PER_MM - 0.5
    to_texture = np.array([[per_m, 0, edge], [0, per_m, edge], [0, 0, 1]])
    to_texture = to_texture @ np.linalg.inv(seen[:3, [0, 1, 3]])
    rays = rays_of(camera)
    top, left = random.integers(0, 200, 2)
    noise = _noise(camera.size)[top : top + camera.size[1], left : left + camera.size[0]]
    part = _around(rays, to_texture, _texture(board))
    where = cv2.perspectiveTransform(rays[part], to_texture)
    grey = cv2.remap(_texture(board), where, None, cv2.INTER_LINEAR, borderValue=BACKGROUND)
    grey = cv2.GaussianBlur(grey, None, random.uniform(0.5, 0.8)) + noise[part]
    jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(grey), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    whole = cv2.convertScaleAbs(noise, beta=BACKGROUND)
    whole[part] = cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)
    return whole


def detected(camera, world_from_board, random, board=BOARD):
    return Detector(board).detect(picture(camera, world_from_board, random, board))


def still_sweep(cameras, poses, seed=0, see=corners):
    random = np.random.default_rng([seed, 4])
    return Sweep(
        {
            name: CameraSweep(
                camera.size, [(i * SECOND_NS, see(camera, p, random)) for i, p in enumerate(poses)]
            )
            for name, camera in cameras.items()
        }
    )


def exposures(random, seconds, on_ticks=True):
    """The frames of a free-running camera that are searched for the board, about 8 a second."""
    frames_s = random.uniform(0, 1 / 30) + np.arange(seconds * 31) / random.uniform(29.9, 30.1)
    frames_s = frames_s[frames_s < seconds]
    if on_ticks:
        return frames_s[np.searchsorted(frames_s, np.arange(0, seconds - 0.1, 0.125))]
    return frames_s[
        np.cumsum(random.integers(3, 7, len(frames_s) // 6 * 2)).clip(max=len(frames_s) - 1)
    ]


def live_sweep(cameras, board_at, seed=0, seconds=20, see=corners, on_ticks=True):
    """Each camera's stamps are off by a few milliseconds, and jitter."""
    random, footage = np.random.default_rng([seed, 5]), {}
    for name, camera in cameras.items():
        late_s, detections = random.uniform(-0.005, 0.005), []
        for time_s in np.unique(exposures(random, seconds, on_ticks)):
            then = camera(time_s) if callable(camera) else camera
            stamp_ns = round((time_s + late_s + random.normal(0, 0.0005)) * SECOND_NS)
            detections.append((stamp_ns, see(then, board_at(time_s), random)))
        footage[name] = CameraSweep(then.size, detections)
    return Sweep(footage)


def write_folder(folder, cameras, poses, board=BOARD, change=lambda grey: grey):
    random = np.random.default_rng(6)
    for name, camera in cameras.items():
        (folder / name).mkdir(parents=True)
        for index, held in enumerate(poses):
            grey = change(picture(camera, held, random, board))
            cv2.imwrite(str(folder / name / f"frame{index}.bmp"), grey)
    return folder
