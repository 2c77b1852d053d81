"""A fixed camera's snapshots of a cluttered table, on which the board lies and an arm moves."""

from dataclasses import replace

import cv2
import numpy as np

from rigd_calib.detect import Detector
from rigd_calib.sweep import Sweep, SweepPicture, sweep_jpeg
from tests.calib import rigs
from tests.calib.disturbances import clutter, relit
from tests.calib.rigs import BOARD

TABLE_PX, TABLE_PX_PER_M = 1000, 640


def table_top(seed):
    return clutter(seed, (TABLE_PX, TABLE_PX))


def snapshot(camera, lying, top, random):
    middle = TABLE_PX / 2
    to_table = np.array([[TABLE_PX_PER_M, 0, middle], [0, TABLE_PX_PER_M, middle], [0, 0, 1]])
    grey = cv2.remap(top, on_plane(camera, np.eye(4), to_table), None, cv2.INTER_LINEAR)
    on_board, margin_m = on_plane(camera, lying, np.eye(3)), rigs.MARGIN_MM / 1000
    covered = ((on_board > -margin_m) & (on_board < BOARD.size_m + margin_m)).all(axis=2)
    grey[covered] = rigs.picture(camera, lying, random)[covered]
    corners = Detector(BOARD).detect(grey)
    grey[: camera.size[1] // 2, random.integers(camera.size[0] - 90) :][:, :90] = 40  # The arm.
    return SweepPicture(sweep_jpeg(relit(grey, random.integers(100))), corners)


def on_plane(camera, world_from_plane, scale):
    seen = np.linalg.inv(camera.pose) @ world_from_plane
    return cv2.perspectiveTransform(
        rigs.rays_of(camera), scale @ np.linalg.inv(seen[:3, [0, 1, 3]])
    )


def with_snapshots(sweep, cameras, seed, top=None, board_shift_m=None):
    random, footage = np.random.default_rng([seed, 9]), dict(sweep.cameras)
    shift_m = (*random.uniform(-0.02, 0.02, 2), 0) if board_shift_m is None else board_shift_m
    lying, top = (
        rigs.pose(shift=shift_m) @ rigs.centred(BOARD),
        table_top(0) if top is None else top,
    )
    for name, camera in cameras.items():
        snapshots = [snapshot(camera, lying, top, random) for _ in range(3)]
        footage[name] = replace(footage[name], snapshots=snapshots)
    return Sweep(footage, sweep.arms)
