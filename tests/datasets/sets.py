"""Writes datasets as their formats describe them, with none of the reader's code."""

import json

import av
import cv2
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 24
SO101 = [f"{name}.pos" for name in ("pan", "lift", "elbow", "flex", "roll", "gripper")]
TOP = "observation.images.top"


def path(width, rows=ROWS, ahead=0):
    return np.sin(np.outer(np.arange(rows) + ahead, 0.05 + 0.01 * np.arange(width))) / 2


def numbered(first=0, rows=ROWS):
    """Reddish frames whose green is their number."""
    return [np.full((32, 48, 3), (250, 3 * n, 20), np.uint8) for n in range(first, first + rows)]


def numbers(source):
    frames = list(source.frames("rgb"))
    assert all(frame[..., 0].mean() > 230 for frame in frames)
    return [round(frame[..., 1].mean() / 3) for frame in frames]


def episode(first=0, rows=ROWS):
    return {
        "observation.state": path(6, rows),
        "action": path(6, rows, 2),
        TOP: numbered(first, rows),
    }


def write_video(file, frames, fps=30, codec="libx264rgb", crf=0, group=10):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(file, "w") as container:
        options = {"crf": str(crf), "g": str(group), "threads": "1"}
        stream = container.add_stream(codec, fps, options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "rgb24" if codec == "libx264rgb" else "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def write_lerobot(root, episodes, version="v2.1", *, names=SO101, fps=30, images=False, **video):
    """`episodes` maps an index to its columns. A list is a camera, and an array is numbers."""
    first = next(iter(episodes.values()))
    features = {key: _feature(value, names, images) for key, value in first.items()}
    features["timestamp"] = {"dtype": "float32", "shape": [1], "names": None}
    info = {"codebase_version": version, "fps": fps, "chunks_size": 1000, "features": features}
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    tables = {index: _table(index, columns, fps, images) for index, columns in episodes.items()}
    cameras = [key for key, feature in features.items() if feature["dtype"] == "video"]
    listed = [{"episode_index": i, "tasks": ["Stack"], "length": len(t)} for i, t in tables.items()]
    if version == "v3.0":
        _write(root / "data/chunk-000/file-000.parquet", pa.concat_tables(tables.values()))
        for key in cameras:
            frames = []
            for row, columns in zip(listed, episodes.values(), strict=True):
                row[f"videos/{key}/from_timestamp"] = len(frames) / fps
                frames += columns[key]
                row[f"videos/{key}/to_timestamp"] = len(frames) / fps
            write_video(root / f"videos/{key}/chunk-000/file-000.mp4", frames, fps, **video)
        _write(root / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(listed))
        return root
    (root / "meta/episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in listed))
    for index, table in tables.items():
        _write(root / f"data/chunk-000/episode_{index:06}.parquet", table)
        for key in cameras:
            file = root / f"videos/chunk-000/{key}/episode_{index:06}.mp4"
            write_video(file, episodes[index][key], fps, **video)
    return root


def write_aloha(file, frames, *, compress=False, **extra):
    file.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(file, "w") as out:
        out.attrs.update(sim=False, compress=compress)
        arrays = {"observations/qpos": path(14, len(frames)), "action": path(14, len(frames), 2)}
        for key, values in (arrays | extra).items():
            out[key] = values
        if compress:
            encoded = [cv2.imencode(".png", frame)[1] for frame in frames]
            longest = max(map(len, encoded)) + 9
            frames = [np.pad(each, (0, longest - len(each))) for each in encoded]
            out["compress_len"] = np.array([list(map(len, encoded))], np.float32)
        out["observations/images/cam_high"] = np.array(frames)
    return file


def _feature(value, names, images):
    if isinstance(value, list):
        return {"dtype": "image" if images else "video", "shape": list(value[0].shape)}
    return {"dtype": str(value.dtype), "shape": list(value.shape[1:]) or [1], "names": names}


def _table(index, columns, fps, images):
    rows = len(next(value for value in columns.values() if not isinstance(value, list)))
    table = {"episode_index": [index] * rows, "timestamp": np.arange(rows, dtype="f4") / fps}
    for key, value in columns.items():
        if not isinstance(value, list):
            table[key] = value if value.ndim == 1 else value.tolist()
        elif images:
            stored = (cv2.imencode(".png", f[..., ::-1] if f.ndim == 3 else f)[1] for f in value)
            table[key] = [{"bytes": each.tobytes(), "path": "gone.png"} for each in stored]
    return pa.table(table)


def _write(file, table):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file, row_group_size=40)
