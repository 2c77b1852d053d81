"""Tiny LeRobot datasets in which every picture and every row says which one it is."""

import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FPS = 25
LENGTHS = (70, 20, 10)
KEY = "observation.images.left_wrist"
JOINTS = [f"{side}_joint_{i}" for side in ("left", "right") for i in range(3)]


def number_in(rgb):
    """Seven bars spell the frame's number."""
    bars = rgb[rgb.shape[0] // 2, rgb.shape[1] // 16 :: rgb.shape[1] // 8, 0][:7] > 127
    return int(bars @ 2 ** np.arange(7))


def write_dataset(root, version):
    vector = {"dtype": "float32", "shape": [6], "names": JOINTS}
    features = {"observation.state": vector, "action": vector}
    features[KEY] = {"dtype": "video", "shape": [48, 64, 3]}
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 1000, "features": features}
    edges = np.cumsum([0, *LENGTHS]).tolist()
    spans = [range(edges[i], edges[i + 1]) for i in range(len(LENGTHS))]
    (root / "meta").mkdir(parents=True)
    info |= (_write_v2 if version == "v2.1" else _write_v3)(root, spans)
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def _write_v2(root, spans):
    for index, span in enumerate(spans):
        _write_rows(root / f"data/chunk-000/episode_{index:06d}.parquet", _rows(index, span))
        _write_video(root / f"videos/chunk-000/{KEY}/episode_{index:06d}.mp4", span)
    lines = [json.dumps({"episode_index": i, "length": len(s)}) for i, s in enumerate(spans)]
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))
    chunk, episode = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
    return {
        "data_path": f"data/{chunk}/{episode}.parquet",
        "video_path": f"videos/{chunk}/{{video_key}}/{episode}.mp4",
    }


def _write_v3(root, spans):
    rows = [row for index, span in enumerate(spans) for row in _rows(index, span)]
    _write_rows(root / "data/chunk-000/file-000.parquet", rows)
    _write_video(root / f"videos/{KEY}/chunk-000/file-000.mp4", range(len(rows)))
    episodes = [
        {
            "episode_index": index,
            "length": len(span),
            "data/chunk_index": 0,
            "data/file_index": 0,
            f"videos/{KEY}/chunk_index": 0,
            f"videos/{KEY}/file_index": 0,
            f"videos/{KEY}/from_timestamp": span.start / FPS,
            f"videos/{KEY}/to_timestamp": span.stop / FPS,
        }
        for index, span in enumerate(spans)
    ]
    _write_rows(root / "meta/episodes/chunk-000/file-000.parquet", episodes)
    file = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    return {"data_path": f"data/{file}.parquet", "video_path": f"videos/{{video_key}}/{file}.mp4"}


def _rows(index, span):
    return [
        {
            "observation.state": [1000.0 + number] * 6,
            "action": [1000.5 + number] * 6,
            "timestamp": row / FPS,
            "frame_index": row,
            "episode_index": index,
        }
        for row, number in enumerate(span)
    ]


def _write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)


def _write_video(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"g": "12", "threads": "1"})
        stream.width, stream.height = 64, 48
        for number in numbers:
            bars = np.uint8(255 * (number >> np.arange(8) & 1)).repeat(8)
            frame = av.VideoFrame.from_ndarray(np.tile(bars, (48, 1)), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
