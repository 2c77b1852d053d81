"""Finds a LeRobot dataset's episodes. Its own index is trusted only as far as it goes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import Clip, Source
from rigd_drivers.datasets.lerobot_info import INFO, Info, read_info

V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

Row = dict[str, Any]


def find(root: Path) -> list[Source]:
    info = read_info(root)
    major = info.codebase_version.lstrip("v").partition(".")[0]
    if major not in ("2", "3"):
        raise DatasetError(
            f"{root} is LeRobot {info.codebase_version}. Convert it to v2.0, v2.1 or v3.0."
        )
    try:
        return list(_version_2(root, info)) if major == "2" else _meeting(_version_3(root, info))
    except (ValueError, TypeError, OverflowError) as error:
        raise DatasetError(f"The list of episodes in {root / 'meta'} is malformed.") from error


def _version_2(root: Path, info: Info) -> Iterator[Source]:
    listed = {row["episode_index"]: row for row in _json_lines(root / "meta/episodes.jsonl")}
    present = {
        int(number[1]): path
        for path in root.glob("data/**/episode_*.parquet")
        if (number := re.fullmatch(r"episode_(\d+)", path.stem))
    }
    for index in sorted({*listed, *present}):
        place = {"episode_index": index, "episode_chunk": index // info.chunks_size}
        yield Source(
            format="lerobot-v2",
            root=root,
            index=index,
            id=str(index),
            rows=present.get(index) or _path(root, info.data_path or V2_DATA, place),
            clips={
                key: Clip(path=_path(root, info.video_path or V2_VIDEO, place | {"video_key": key}))
                for key in info.keys("video")
            },
            task=_task(listed.get(index, {})),
        )


def _version_3(root: Path, info: Info) -> Iterator[Source]:
    listed = {row["episode_index"]: row for row in _episode_rows(root)}
    present = _episodes_in_data(root)
    frames_before: Counter[Path] = Counter()
    for index in sorted({*listed, *present}):
        row = listed.get(index, {})
        stated = _path(root, info.data_path or V3_DATA, _place(row, "data"))
        files = present.get(index, {stated: 0})
        rows = stated if stated in files else next(iter(files))
        length = files[rows] or row.get("length", 0)
        clips = {}
        for key in info.keys("video"):
            place = _place(row, f"videos/{key}") | {"video_key": key}
            path = _path(root, info.video_path or V3_VIDEO, place)
            from_s = row.get(f"videos/{key}/from_timestamp", frames_before[path] / info.fps)
            # Some writers give the time of the last frame, and not of its end.
            to_s = max(row.get(f"videos/{key}/to_timestamp", 0), from_s + length / info.fps)
            clips[key] = Clip(path=path, from_s=from_s, to_s=to_s)
            frames_before[path] += length
        yield Source(
            format="lerobot-v3",
            root=root,
            index=index,
            id=str(index),
            rows=rows,
            clips=clips,
            task=_task(row),
        )


def _meeting(found: Iterator[Source]) -> list[Source]:
    """End each clip where the next in its file begins, so that a short one borrows no frames."""
    sources = list(found)
    clips = (clip for source in sources for clip in source.clips.values())
    for clip, after in pairwise(sorted(clips, key=lambda clip: (clip.path, clip.from_s))):
        if clip.path == after.path and clip.from_s != after.from_s:
            clip.to_s = min(clip.to_s or 0, after.from_s or 0)
    return sources


def _json_lines(path: Path) -> Iterator[Row]:
    """A broken line is passed over, since its episode is still found by its file."""
    if path.is_file():
        for line in path.read_text("utf-8-sig", errors="replace").split("\n"):
            with suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                yield row | {"episode_index": int(row["episode_index"])}


def _episode_rows(root: Path) -> Iterator[Row]:
    for path in _parquet_files(root / "meta/episodes"):
        try:
            with pq.ParquetFile(path) as file:
                wanted = [key for key in file.schema_arrow.names if not key.startswith("stats")]
                rows = file.read(wanted).to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise DatasetError(
                f"{path} cannot be read, so no episode can be found in the videos. "
                "The recording may not have been finalized, or the download not finished."
            ) from error
        for row in rows:
            if row.get("episode_index") is not None:
                yield {key: value for key, value in row.items() if value is not None}


def _episodes_in_data(root: Path) -> dict[int, dict[Path, int]]:
    """Each episode's files and its rows in them. Merged sets often name the wrong file."""
    found: defaultdict[int, dict[Path, int]] = defaultdict(dict)
    for path in _parquet_files(root / "data"):
        # The episodes of a damaged file are reported when they are read.
        with suppress(pa.ArrowException, OSError, KeyError), pq.ParquetFile(path) as file:
            indices = file.read(["episode_index"])["episode_index"].drop_null()
            for each in indices.value_counts().to_pylist():
                found[int(each["values"])][path] = each["counts"]
    return dict(found)


def _parquet_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/*.parquet") if not path.name.startswith("."))


def _place(row: Row, prefix: str) -> Row:
    chunk, file = (int(row.get(f"{prefix}/{key}_index", 0)) for key in ("chunk", "file"))
    return {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_file": file}


def _path(root: Path, template: str, place: Row) -> Path:
    try:
        return root / template.format_map(place)
    except (LookupError, ValueError, AttributeError, TypeError) as error:
        raise DatasetError(
            f"{root / INFO} has a path that cannot be filled in: {template}"
        ) from error


def _task(row: Row) -> str:
    tasks = row.get("tasks") or []
    return "; ".join(map(str, tasks)) if isinstance(tasks, list) else str(tasks)
