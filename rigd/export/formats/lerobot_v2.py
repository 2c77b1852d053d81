"""LeRobot v2.1, with the description of the vectors that GR00T asks for."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from rigd.export.clip import Clip
from rigd.export.formats import lerobot_features as features
from rigd.export.formats.lerobot_episode import write_episode
from rigd.export.manifest import Manifest, Statistics
from rigd.export.shape import Element, Shape
from rigd.export.staging import replace_file

DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"


def write(clip: Clip) -> Statistics:
    file = _file(clip.place.index)
    return write_episode(
        clip, DATA_PATH.format(**file), lambda key: VIDEO_PATH.format(video_key=key, **file)
    )


def finish(folder: Path, manifest: Manifest) -> None:
    records, shape = manifest.records, manifest.settings.shape
    features.write_info(
        folder,
        manifest,
        total_videos=len(records) * len(shape.cameras),
        total_chunks=records[-1].index // features.CHUNK_SIZE + 1,
        data_path=DATA_PATH,
        video_path=VIDEO_PATH,
    )
    data_paths = [DATA_PATH.format(**_file(record.index)) for record in records]
    features.write_statistics(folder, manifest, data_paths)
    features.write_json(folder / "meta/modality.json", _modality(shape))
    tasks = ({"task_index": index, "task": task} for index, task in enumerate(manifest.tasks))
    _write_lines(folder / "meta/tasks.jsonl", tasks)
    episodes = (
        {
            "episode_index": record.index,
            "tasks": [record.task],
            "length": record.rows,
            "rigd_id": record.id,
            "success": record.labels["outcome"] == "success",
            "segments": [segment.model_dump() for segment in record.segments],
        }
        for record in records
    )
    _write_lines(folder / "meta/episodes.jsonl", episodes)
    figures = ({"episode_index": record.index, "stats": record.statistics} for record in records)
    _write_lines(folder / "meta/episodes_stats.jsonl", figures)


def _file(episode: int) -> dict[str, int]:
    return {"episode_chunk": episode // features.CHUNK_SIZE, "episode_index": episode}


def _write_lines(path: Path, values: Iterable[object]) -> None:
    replace_file(path, "".join(json.dumps(value) + "\n" for value in values))


def _modality(shape: Shape) -> dict[str, object]:
    return {
        "state": _parts(shape.vectors["state"]),
        "action": _parts(shape.vectors["action"]),
        "video": {name: {"original_key": features.camera_key(name)} for name in shape.cameras},
        "annotation": {"human.task_description": {"original_key": "task_index"}},
    }


def _parts(elements: Iterable[Element]) -> dict[str, dict[str, int]]:
    parts: dict[str, dict[str, int]] = {}
    start = 0
    for part, run in groupby(each.part for each in elements):
        end = start + len(list(run))
        parts[f"{part}_{start}" if part in parts else part] = {"start": start, "end": end}
        start = end
    return parts
