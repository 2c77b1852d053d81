"""LeRobot v3.0, with files of its own for each episode, so that an addition changes none."""

import json
import shutil
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rigd.export.formats import lerobot_features as features
from rigd.export.formats.lerobot_episode import add_language_column, lerobot_exporter
from rigd.export.formats.lerobot_statistics import statistics_of
from rigd.export.manifest import Manifest, changed_error
from rigd.export.options import Needs
from rigd.export.records import EpisodeRecord
from rigd.export.staging import cleared_path
from rigd.export.video import give_back_memory

DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
EPISODES_AT_ONCE = 100  # As Python's objects, which take ten times the room.
TASK_COLUMNS = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
VERSION = features.Version(
    name="v3.0",
    data_path=lambda index: DATA_PATH.format(**_file(index)),
    video_path=lambda index, key: VIDEO_PATH.format(video_key=key, **_file(index)),
    has_depth_maps=True,
    has_language=True,
    rounds_stamps_up=False,
)


def finish(folder: Path, manifest: Manifest) -> None:
    sizes = {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    features.write_info(
        folder, manifest, VERSION, **sizes, data_path=DATA_PATH, video_path=VIDEO_PATH
    )
    if manifest.earlier and manifest.settings.has_language > manifest.earlier.has_language:
        for name in map(VERSION.data_path, range(manifest.first_added)):
            add_language_column(shutil.copyfile(manifest.find(name), cleared_path(folder / name)))
    features.write_json(
        folder / "meta/stats.json", statistics_of(folder, manifest, VERSION.data_path)
    )
    pq.write_table(_tasks(list(manifest.totals.tasks)), cleared_path(folder / "meta/tasks.parquet"))
    _write_episodes(folder, manifest)


EXPORTER = lerobot_exporter("lerobot-v3.0", VERSION, Needs(recorder="lerobot"), finish)


def _list_file(episode: int) -> dict[str, int]:
    """The part of the list of episodes that has this one. An addition rewrites only the last."""
    return _file(episode // features.CHUNK_SIZE)


def _file(episode: int) -> dict[str, int]:
    chunk, file = divmod(episode, features.CHUNK_SIZE)
    return {"chunk_index": chunk, "file_index": file}


def _tasks(tasks: list[str]) -> Any:
    """The table of tasks. Unless pandas takes the text as its index, tasks become row numbers."""
    columns = [
        {"name": n, "field_name": n, "pandas_type": own, "numpy_type": numpy, "metadata": None}
        for n, (own, numpy) in TASK_COLUMNS.items()
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    table = pa.table({"task_index": range(len(tasks)), "task": tasks})
    return table.replace_schema_metadata({"pandas": json.dumps(pandas)})


def _write_episodes(folder: Path, manifest: Manifest) -> None:
    parts = list(manifest.folders[-1].glob("meta/episodes/*/*.parquet"))
    if sum(pq.read_metadata(part).num_rows for part in parts) != manifest.first_added:
        raise changed_error(manifest.folders[-1] / "meta/episodes", "episodes are missing")
    for file, rows in groupby(_episodes(manifest), lambda row: _list_file(row["episode_index"])):
        name = EPISODES_PATH.format(**file)
        tables = list(_tables(rows))
        if (earlier := manifest.find(name)).exists():
            with pq.ParquetFile(earlier) as part:
                tables.insert(0, part.read(use_threads=False))
        table = pa.concat_tables(tables, promote_options="permissive")
        with pq.ParquetWriter(cleared_path(folder / name), table.schema, store_schema=False) as out:
            # In full batches, so that the file is the same however its episodes were added.
            for first in range(0, len(table), EPISODES_AT_ONCE):
                out.write_table(table.slice(first, EPISODES_AT_ONCE).combine_chunks())
                give_back_memory()


def _tables(rows: Iterator[dict[str, Any]]) -> Iterator[Any]:
    while batch := list(islice(rows, EPISODES_AT_ONCE)):
        yield pa.Table.from_pylist(batch)


def _episodes(manifest: Manifest) -> Iterator[dict[str, Any]]:
    """The list's rows for the episodes that this run adds."""
    shape, added = manifest.settings.shape, range(manifest.first_added, len(manifest.totals))
    first_row = manifest.totals.rows - sum(
        each.rows for each in manifest.read(EpisodeRecord, added)
    )
    for record in manifest.records_from(manifest.first_added):
        file = _file(record.index)
        video = file | {"from_timestamp": 0.0, "to_timestamp": record.rows / (shape.fps or 1)}
        groups: dict[str, Any] = {
            "data": file,
            **{f"videos/{features.camera_key(name)}": video for name in shape.cameras},
            **{f"stats/{key}": figures for key, figures in record.statistics.items()},
            "meta/episodes": _list_file(record.index),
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
