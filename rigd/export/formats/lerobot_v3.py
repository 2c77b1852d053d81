"""LeRobot v3.0, with files of its own for each episode, so that an addition changes none."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rigd.export.clip import Clip
from rigd.export.formats import lerobot_features as features
from rigd.export.formats.lerobot_episode import add_language_column, write_episode
from rigd.export.manifest import Manifest, Statistics
from rigd.export.staging import fresh

DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
TASK_COLUMNS = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}


def write(clip: Clip) -> Statistics:
    file = _file(clip.place.index)
    return write_episode(
        clip, DATA_PATH.format(**file), lambda key: VIDEO_PATH.format(video_key=key, **file)
    )


def finish(folder: Path, manifest: Manifest) -> None:
    sizes = {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    features.write_info(folder, manifest, **sizes, data_path=DATA_PATH, video_path=VIDEO_PATH)
    data_paths = [DATA_PATH.format(**_file(record.index)) for record in manifest.records]
    for path in data_paths if manifest.settings.has_language else ():
        add_language_column(folder / path)
    features.write_statistics(folder, manifest, data_paths)
    pq.write_table(_tasks(manifest.tasks), fresh(folder / "meta/tasks.parquet"))
    episodes = pa.Table.from_pylist(list(_episodes(manifest)))
    pq.write_table(episodes, fresh(folder / "meta/episodes/chunk-000/file-000.parquet"))


def _file(episode: int) -> dict[str, int]:
    chunk, file = divmod(episode, features.CHUNK_SIZE)
    return {"chunk_index": chunk, "file_index": file}


def _tasks(tasks: list[str]) -> Any:
    """Unless pandas is told that the text is the index, every task becomes a row number."""
    columns = [
        {"name": n, "field_name": n, "pandas_type": own, "numpy_type": numpy, "metadata": None}
        for n, (own, numpy) in TASK_COLUMNS.items()
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    table = pa.table({"task_index": range(len(tasks)), "task": tasks})
    return table.replace_schema_metadata({"pandas": json.dumps(pandas)})


def _episodes(manifest: Manifest) -> Iterator[dict[str, Any]]:
    shape, first_row = manifest.settings.shape, 0
    for record in manifest.records:
        file = _file(record.index)
        video = file | {"from_timestamp": 0.0, "to_timestamp": record.rows / (shape.fps or 1)}
        groups: dict[str, Any] = {
            "data": file,
            **{f"videos/{features.camera_key(name)}": video for name in shape.cameras},
            **{f"stats/{key}": figures for key, figures in record.statistics.items()},
            "meta/episodes": _file(0),
        }
        yield {
            "episode_index": record.index,
            "tasks": [record.task],
            "length": record.rows,
            "dataset_from_index": first_row,
            "dataset_to_index": first_row + record.rows,
            **{f"{group}/{k}": v for group, own in groups.items() for k, v in own.items()},
            "rigd_id": record.id,
            "success": record.labels["outcome"] == "success",
            "split": record.split,
        }
        first_row += record.rows
