"""Finds a LeRobot dataset's episodes. Its own index is trusted only as far as it goes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets import lerobot_tables as tables
from rigd_drivers.datasets.episode import EpisodeSource, ReadOptions
from rigd_drivers.datasets.frame_sources import Video
from rigd_drivers.datasets.lerobot_files import FileLocator
from rigd_drivers.datasets.lerobot_info import INFO, Info, modality_notes, read_info
from rigd_drivers.datasets.lerobot_tables import Row

TASK_FROM_ROWS = (
    "The list of episodes lacks a task or has a broken line, so the rows' `task_index` gave it."
)
TASK_LOST = "Neither the list of episodes nor the list of tasks says what an episode's task is."


class Location(BaseModel):
    """Where an episode's rows and videos lie. It is the `details` of its `EpisodeSource`."""

    root: Path
    index: int
    rows: Path
    has_own_file: bool  # In v3.0 a file holds many episodes.
    videos: dict[str, Video]


Listed = tuple[Location, str]  # With the task that the list of episodes gives it.


def find(root: Path, options: ReadOptions) -> list[EpisodeSource]:
    if not (root / INFO).is_file():
        return []
    info = read_info(root)
    major = info.codebase_version.lower().lstrip("v").partition(".")[0]
    if major not in ("2", "3"):
        raise DatasetError(
            f"{root} is LeRobot {info.codebase_version}. Convert it to v2.0, v2.1 or v3.0."
        )
    files = FileLocator(root, info)
    try:
        if _has_a_file_an_episode(root, files, major):
            listed = list(_version_2(root, info, files))
        else:
            listed = list(_version_3(root, info, files))
            _end_at_next_clip([location for location, _ in listed])
        return list(_sources(listed, (*info.notes(), *modality_notes(root))))
    except (ValueError, TypeError, OverflowError) as error:
        raise DatasetError(f"The list of episodes in {root / 'meta'} is malformed.") from error


def _has_a_file_an_episode(root: Path, files: FileLocator, major: str) -> bool:
    """Whether the layout is v2's. People edit the version, so plain evidence outweighs it."""
    has_table = bool(tables.parquet_files(root / tables.EPISODE_TABLES))
    return major == "2" if has_table == bool(files.episode_rows) else not has_table


def _version_2(root: Path, info: Info, files: FileLocator) -> Iterator[Listed]:
    listed = tables.episode_lines(root)
    for index in sorted({*listed, *files.episode_rows}):
        videos = {key: files.video_v2(index, key) for key in info.possible_cameras()}
        clips = {key: Video(path) for key, path in videos.items() if _has_video(info, key, path)}
        rows = files.rows_v2(index)
        location = Location(root=root, index=index, rows=rows, has_own_file=True, videos=clips)
        yield location, _task(listed.get(index, {}))


def _version_3(root: Path, info: Info, files: FileLocator) -> Iterator[Listed]:
    listed = tables.episode_table(root)
    present = _episodes_in_data(root)
    frames_before: Counter[Path] = Counter()
    for index in sorted({*listed, *present}):
        row = listed.get(index, {})
        stated = files.rows_v3(index, *_chunk_and_file(row, "data"))
        holders = present.get(index, {stated: 0})
        rows = stated if stated in holders else next(iter(holders))
        length = holders[rows] or row.get("length", 0)
        clips = {}
        for key in info.possible_cameras():
            path = files.video_v3(index, *_chunk_and_file(row, f"videos/{key}"), key)
            if not _has_video(info, key, path):
                continue
            from_s = row.get(f"videos/{key}/from_timestamp", frames_before[path] / info.fps)
            # Some writers give the time of the last frame, and not of its end.
            to_s = max(row.get(f"videos/{key}/to_timestamp", 0), from_s + length / info.fps)
            clips[key] = Video(path, from_s=from_s, to_s=to_s)
            frames_before[path] += length
        location = Location(root=root, index=index, rows=rows, has_own_file=False, videos=clips)
        yield location, _task(row)


def _has_video(info: Info, key: str, video: Path) -> bool:
    return info.features[key].dtype == "video" or video.is_file()


def _end_at_next_clip(locations: list[Location]) -> None:
    """End each clip where the next in its file begins, so that a short one borrows no frames."""
    clips = [(clip, key, each.videos) for each in locations for key, clip in each.videos.items()]
    clips.sort(key=lambda entry: (entry[0].path, entry[0].from_s))
    for (clip, key, videos), (after, _, _) in pairwise(clips):
        if clip.path == after.path and clip.from_s != after.from_s:
            videos[key] = replace(clip, to_s=min(clip.to_s or 0, after.from_s or 0))


def _episodes_in_data(root: Path) -> dict[int, dict[Path, int]]:
    """Each episode's files and its rows in them. Merged sets often name the wrong file."""
    found: defaultdict[int, dict[Path, int]] = defaultdict(dict)
    for path in tables.parquet_files(root / "data"):
        for index, rows in tables.rows_by_episode(path).items():
            found[index][path] = rows
    return dict(found)


def _sources(listed: list[Listed], notes: tuple[str, ...]) -> Iterator[EpisodeSource]:
    """Each episode's source. Where the list gives no task the rows do, as for LeRobot itself."""
    texts_in, indices_in = cache(tables.tasks), cache(tables.tasks_by_episode)
    for location, task in listed:
        own_notes = notes
        if not task:
            texts, indices = texts_in(location.root), indices_in(location.rows)
            if location.has_own_file:  # The file is the episode's, whatever its rows say.
                own = [index for each in indices.values() for index in each]
            else:
                own = indices.get(location.index, [])
            task = "; ".join(texts[index] for index in own if texts.get(index))
            own_notes += (TASK_FROM_ROWS if task else TASK_LOST,)
        yield EpisodeSource(
            id=str(location.index),
            path=location.rows,
            index=location.index,
            task=task,
            notes=own_notes,
            cameras=tuple(location.videos),
            details=location.model_dump(mode="json"),
        )


def _chunk_and_file(row: Row, prefix: str) -> tuple[int, int]:
    return int(row.get(f"{prefix}/chunk_index", 0)), int(row.get(f"{prefix}/file_index", 0))


def _task(row: Row) -> str:
    tasks = row.get("tasks") or []
    return "; ".join(map(str, tasks)) if isinstance(tasks, list) else str(tasks)
