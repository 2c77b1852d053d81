"""A LeRobot dataset's lists of episodes and of tasks, as JSON lines or as parquet."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rigd_drivers.datasets import DatasetError, limits

Row = dict[str, Any]

EPISODE_TABLES = Path("meta/episodes")
OF_AN_EPISODE = ("episode_index", "length", "tasks", "data/", "videos/")


def episode_lines(root: Path) -> dict[int, Row]:
    """The episodes that v2 lists. One whose line is broken is still found by its file."""
    return dict(_json_lines(root / "meta/episodes.jsonl", "episode_index", "tasks"))


def episode_table(root: Path) -> dict[int, Row]:
    listed: dict[int, Row] = {}
    for path in parquet_files(root / EPISODE_TABLES):
        try:
            with pq.ParquetFile(path) as file:
                count = len(listed) + file.metadata.num_rows
                limits.require(path, count, limits.MOST_EPISODES, "episodes")
                wanted = [key for key in file.schema_arrow.names if key.startswith(OF_AN_EPISODE)]
                rows = file.read(wanted).to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise DatasetError(
                f"{path} cannot be read, so no episode can be found in the videos. "
                "The recording may not have been finalized, or the download not finished."
            ) from error
        for row in rows:
            if row.get("episode_index") is not None:
                listed[row["episode_index"]] = {k: v for k, v in row.items() if v is not None}
    return listed


def tasks(root: Path) -> dict[int, str]:
    """Each task's text by `task_index`. Pandas keeps it as an index, under a name of its own."""
    lines = _json_lines(root / "meta/tasks.jsonl", "task_index", "task")
    found = {index: str(row["task"]) for index, row in lines if row["task"] is not None}
    if (path := root / "meta/tasks.parquet").is_file():
        with suppress(pa.ArrowException, OSError, KeyError), pq.ParquetFile(path) as file:
            limits.require(path, file.metadata.num_rows, limits.MOST_EPISODES, "tasks")
            table = file.read().to_pydict()
            texts = table.get("task") or table["__index_level_0__"]
            found |= dict(zip(table["task_index"], map(str, texts), strict=True))
    return found


def rows_by_episode(path: Path) -> dict[int, int]:
    """How many rows of each episode a data file holds."""
    counts = _columns(path, ["episode_index"]).group_by("episode_index", use_threads=False)
    counted = counts.aggregate([([], "count_all")])
    limits.require(path, len(counted), limits.MOST_EPISODES, "episodes")
    return {int(row["episode_index"]): row["count_all"] for row in counted.to_pylist()}


def tasks_by_episode(path: Path) -> dict[int, list[int]]:
    """Each episode's values of `task_index` in a data file, in their order."""
    keys = ["episode_index", "task_index"]
    pairs = _columns(path, keys).group_by(keys, use_threads=False).aggregate([])
    limits.require(path, len(pairs), limits.MOST_EPISODES, "tasks")
    found: dict[int, list[int]] = {}
    for row in pairs.to_pylist():
        found.setdefault(int(row["episode_index"]), []).append(int(row["task_index"]))
    return found


def parquet_files(folder: Path) -> list[Path]:
    found = {*folder.glob("*/*.parquet"), *folder.rglob("*.parquet")}  # The first follows links.
    return sorted(path for path in found if not path.name.startswith(".") and path.is_file())


def scalars(column: Any) -> Any:
    """A column of single numbers, which some writers keep as lists of one."""
    return pc.list_flatten(column) if pa.types.is_nested(column.type) else column


def _columns(path: Path, keys: list[str]) -> Any:
    """These columns of a file. A damaged one gives none, and is reported when it is read."""
    if path.is_file():
        with suppress(pa.ArrowException, OSError, KeyError), pq.ParquetFile(path) as file:
            limits.require(path, file.metadata.num_rows, limits.MOST_ROWS_IN_A_FILE, "rows")
            table = file.read(keys)
            return pa.table({key: scalars(table[key]) for key in keys}).drop_null()
    return pa.table({key: pa.array([], pa.int64()) for key in keys})


def _json_lines(path: Path, index: str, key: str) -> Iterator[tuple[int, Row]]:
    if not path.is_file():
        return
    content = limits.read_within(path, limits.LIST_BYTES)
    limits.require(path, content.count(b"\n"), limits.MOST_EPISODES, "lines")
    with io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace") as lines:
        for line in lines:
            if len(line) <= limits.DESCRIPTION_BYTES:
                with suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
                    row = json.loads(line)
                    yield int(row[index]), {key: row.get(key)}
