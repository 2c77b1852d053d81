"""Finds a LeRobot dataset's episodes. Its own index is trusted only as far as it goes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets import lerobot_tables as tables
from rigd_drivers.datasets.episode import Clip, Source
from rigd_drivers.datasets.lerobot_files import Files
from rigd_drivers.datasets.lerobot_info import Info, read_info
from rigd_drivers.datasets.lerobot_modality import modality_notes
from rigd_drivers.datasets.lerobot_tables import Row

TASK_FROM_ROWS = (
    "The list of episodes lacks a task or has a broken line, so the rows' `task_index` gave it."
)
TASK_LOST = "Neither the list of episodes nor the list of tasks says what an episode's task is."


def find(root: Path) -> list[Source]:
    info = read_info(root)
    major = info.codebase_version.lower().lstrip("v").partition(".")[0]
    if major not in ("2", "3"):
        raise DatasetError(
            f"{root} is LeRobot {info.codebase_version}. Convert it to v2.0, v2.1 or v3.0."
        )
    files = Files(root, info)
    try:
        if _has_a_file_an_episode(root, files, major):
            sources = list(_version_2(root, info, files))
        else:
            sources = _meeting(_version_3(root, info, files))
        notes = (*info.notes(), *modality_notes(root))
        return [each.model_copy(update={"notes": notes + each.notes}) for each in _tasked(sources)]
    except (ValueError, TypeError, OverflowError) as error:
        raise DatasetError(f"The list of episodes in {root / 'meta'} is malformed.") from error


def _has_a_file_an_episode(root: Path, files: Files, major: str) -> bool:
    """People edit the version to get past a loader's check, so plain evidence outweighs it."""
    has_table = bool(tables.parquet_files(root / tables.EPISODE_TABLES))
    return major == "2" if has_table == bool(files.episode_rows) else not has_table


def _version_2(root: Path, info: Info, files: Files) -> Iterator[Source]:
    listed = tables.episode_lines(root)
    for index in sorted({*listed, *files.episode_rows}):
        videos = {key: files.video_v2(index, key) for key in info.possible_cameras()}
        yield Source(
            format="lerobot-v2",
            root=root,
            index=index,
            id=str(index),
            rows=files.rows_v2(index),
            clips={
                key: Clip(path=path) for key, path in videos.items() if _is_filmed(info, key, path)
            },
            task=_task(listed.get(index, {})),
        )


def _version_3(root: Path, info: Info, files: Files) -> Iterator[Source]:
    listed = tables.episode_table(root)
    present = _episodes_in_data(root)
    frames_before: Counter[Path] = Counter()
    for index in sorted({*listed, *present}):
        row = listed.get(index, {})
        stated = files.rows_v3(index, *_place(row, "data"))
        holders = present.get(index, {stated: 0})
        rows = stated if stated in holders else next(iter(holders))
        length = holders[rows] or row.get("length", 0)
        clips = {}
        for key in info.possible_cameras():
            path = files.video_v3(index, *_place(row, f"videos/{key}"), key)
            if not _is_filmed(info, key, path):
                continue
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


def _is_filmed(info: Info, key: str, video: Path) -> bool:
    return info.features[key].dtype == "video" or video.is_file()


def _meeting(found: Iterator[Source]) -> list[Source]:
    """End each clip where the next in its file begins, so that a short one borrows no frames."""
    sources = list(found)
    clips = (clip for source in sources for clip in source.clips.values())
    for clip, after in pairwise(sorted(clips, key=lambda clip: (clip.path, clip.from_s))):
        if clip.path == after.path and clip.from_s != after.from_s:
            clip.to_s = min(clip.to_s or 0, after.from_s or 0)
    return sources


def _episodes_in_data(root: Path) -> dict[int, dict[Path, int]]:
    """Each episode's files and its rows in them. Merged sets often name the wrong file."""
    found: defaultdict[int, dict[Path, int]] = defaultdict(dict)
    for path in tables.parquet_files(root / "data"):
        for index, rows in tables.rows_by_episode(path).items():
            found[index][path] = rows
    return dict(found)


def _tasked(sources: list[Source]) -> Iterator[Source]:
    """Where the list of episodes gives no task, the rows do, as they do for LeRobot itself."""
    texts_in, indices_in = cache(tables.tasks), cache(tables.tasks_by_episode)
    for source in sources:
        if source.task:
            yield source
            continue
        texts, indices = texts_in(source.root), indices_in(source.rows)
        if source.format == "lerobot-v2":  # The file is the episode's, whatever its rows say.
            own = [index for each in indices.values() for index in each]
        else:
            own = indices.get(source.index, [])
        task = "; ".join(texts[index] for index in own if texts.get(index))
        yield source.model_copy(
            update={"task": task, "notes": (TASK_FROM_ROWS if task else TASK_LOST,)}
        )


def _place(row: Row, prefix: str) -> tuple[int, int]:
    return int(row.get(f"{prefix}/chunk_index", 0)), int(row.get(f"{prefix}/file_index", 0))


def _task(row: Row) -> str:
    tasks = row.get("tasks") or []
    return "; ".join(map(str, tasks)) if isinstance(tasks, list) else str(tasks)
