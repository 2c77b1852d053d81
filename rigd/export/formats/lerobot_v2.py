"""LeRobot v2.1, with the description of the vectors that GR00T asks for."""

import json
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

from rigd.export.formats import lerobot_features as features
from rigd.export.formats.lerobot_episode import lerobot_exporter
from rigd.export.formats.lerobot_statistics import statistics_of
from rigd.export.manifest import Manifest
from rigd.export.options import Needs
from rigd.export.records import FullRecord
from rigd.export.shape import Element, Shape
from rigd.export.staging import extend_file, replace_file

DATA_PATH = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
MODALITY = "meta/modality.json"
VERSION = features.Version(
    name="v2.1",
    data_path=lambda index: DATA_PATH.format(**_file(index)),
    video_path=lambda index, key: VIDEO_PATH.format(video_key=key, **_file(index)),
    has_depth_maps=False,
    has_language=False,
    rounds_stamps_up=True,
)


def finish(folder: Path, manifest: Manifest) -> None:
    episodes, shape = len(manifest.totals), manifest.settings.shape
    features.write_info(
        folder,
        manifest,
        VERSION,
        total_videos=episodes * len(shape.cameras),
        total_chunks=(episodes - 1) // features.CHUNK_SIZE + 1,
        data_path=DATA_PATH,
        video_path=VIDEO_PATH,
    )
    found = statistics_of(folder, manifest, VERSION.data_path)
    for figures in found.values():
        del figures["count"]  # GR00T takes each figure to have a number for every joint.
    features.write_json(folder / "meta/stats.json", found)
    if not manifest.find(MODALITY).exists():  # GR00T's users edit it.
        features.write_json(folder / MODALITY, _modality(shape))
    tasks = (
        {"task_index": index, "task": task} for index, task in enumerate(manifest.totals.tasks)
    )
    replace_file(folder / "meta/tasks.jsonl", "".join(map(_line, tasks)))
    _extend(folder, manifest, "meta/episodes.jsonl", _episode)
    _extend(folder, manifest, "meta/episodes_stats.jsonl", _episode_statistics)


# No LeRobot that writes v2.1 has degrees as its default.
NEEDS = Needs(recorder="lerobot-before-degrees")
EXPORTER = lerobot_exporter("lerobot-v2.1", VERSION, NEEDS, finish)


def _file(episode: int) -> dict[str, int]:
    return {"episode_chunk": episode // features.CHUNK_SIZE, "episode_index": episode}


def _extend(
    folder: Path, manifest: Manifest, name: str, entry: Callable[[FullRecord], object]
) -> None:
    """Writes a file of one line for each episode, going on from the earlier export's."""
    earlier = path if (path := manifest.find(name)).exists() else None
    records = manifest.records_from(manifest.first_added if earlier else 0)
    extend_file(folder / name, earlier, (_line(entry(record)) for record in records))


def _line(value: object) -> str:
    return json.dumps(value) + "\n"


def _episode(record: FullRecord) -> object:
    return {
        "episode_index": record.index,
        "tasks": [record.task],
        "length": record.rows,
        "rigd_id": record.id,
        "success": record.labels["outcome"] == "success",
        "segments": [segment.model_dump() for segment in record.segments],
    }


def _episode_statistics(record: FullRecord) -> object:
    return {"episode_index": record.index, "stats": record.statistics}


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
