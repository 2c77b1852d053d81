"""Real footage and its joints, with the noise that the peer's benchmark adds."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.cost.rhythm import FPS

SHARED = Path(__file__).parents[3] / "shared"
PEER = SHARED / "tools/lerobot_peer.py"
DATASET = SHARED / "data/real/g1_inspire"
VIDEOS = sorted(DATASET.glob("videos/*/*/*.mp4"))
SKIP, SECONDS, NOISE_LEVELS = 30, 10, 2.0
LATENCY_S = 0.115  # That rig's own. It is taken out, as playing backwards would turn its sign.
ARM_JOINTS = 14


@dataclass
class Clip:
    frames: Path
    joints: dict  # By role, a row for each frame.


def clips(folder):
    if not (PEER.exists() and VIDEOS):
        raise SystemExit(f"This needs {PEER} and {DATASET}, which are not part of the repository.")
    footage = runpy.run_path(PEER)["footage"]
    rows = SKIP + np.arange(SECONDS * FPS) - LATENCY_S * FPS
    found = []
    for seed, video in enumerate(VIDEOS):
        path = folder / f"{video.stem}.npy"
        np.save(path, footage(video, len(rows), SKIP, NOISE_LEVELS, seed))
        table = pq.read_table(next(DATASET.glob(f"data/*/{video.stem}.parquet")))
        joints = {
            role: between(np.array(table[column].to_pylist())[:, :ARM_JOINTS], rows)
            for role, column in (("state", "observation.state"), ("command", "action"))
        }
        found.append(Clip(path, joints))
    return found


def between(table, rows):
    whole = np.minimum(np.floor(rows).astype(int), len(table) - 2)
    return table[whole] + (table[whole + 1] - table[whole]) * (rows - whole)[..., None]


def mosaic(clips, width, height):
    """Tiles, since enlarged pictures would be too easy to encode. The clips take turns."""
    path = clips[0].frames.with_name(f"{width}x{height}.npy")
    sources = [np.load(clip.frames, mmap_mode="r") for clip in clips]
    count, tile_height, tile_width, _ = sources[0].shape
    frames = np.lib.format.open_memmap(path, "w+", np.uint8, (count, height, width, 3))
    corners = [(y, x) for y in range(0, height, tile_height) for x in range(0, width, tile_width)]
    for turn, (y, x) in enumerate(corners):
        tile = frames[:, y : y + tile_height, x : x + tile_width]
        tile[:] = sources[turn % len(sources)][:, : tile.shape[1], : tile.shape[2]]
    return path


def depth(folder):
    """One real D435 frame. Depth is coded frame by frame, so repeats cost what new ones do."""
    from rigd_drivers.cameras.realsense.finding import local_context, rs

    config, pipeline = rs.config(), rs.pipeline(local_context())
    config.enable_device_from_file(str(next(SHARED.glob("data/realsense/*.bag"))))
    pipeline.start(config)
    np.save(folder / "depth.npy", np.array(pipeline.wait_for_frames().get_depth_frame().get_data()))
    pipeline.stop()
    return folder / "depth.npy"
