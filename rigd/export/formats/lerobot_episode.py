"""One episode's rows and videos, which both of LeRobot's layouts keep in the same way."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rigd.episode.video import decoded, mux
from rigd.errors import RigdError
from rigd.export import statistics
from rigd.export.clip import Clip
from rigd.export.formats import FullExporter
from rigd.export.formats import lerobot_features as features
from rigd.export.formats.lerobot_features import Version
from rigd.export.manifest import Manifest
from rigd.export.options import Needs
from rigd.export.records import Statistics
from rigd.export.shape import MILLIMETRE_M
from rigd.export.staging import cleared_path

LONGEST_S = 2048  # Later, its float32 timestamps miss its own tolerance.
ROWS_WITH_DEPTH = 128  # In a row group, so that memory does not grow with the episode.
LONGEST_ROUNDED_UP_S = 1024  # Later, one step of a float32 is more than LeRobot tolerates.
SECONDS_A_SAMPLE = 3
FEWEST_SAMPLES, MOST_SAMPLES = 4, 64

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
LANGUAGE_ENTRY = pa.struct(
    [
        ("role", pa.string()),
        ("content", pa.string()),
        ("style", pa.string()),
        ("timestamp", pa.float32()),
        ("camera", pa.string()),
        ("tool_calls", pa.list_(pa.string())),
    ]
)


def lerobot_exporter(
    name: str, version: Version, needs: Needs, finish: Callable[[Path, Manifest], None]
) -> FullExporter:
    return FullExporter(
        name=name,
        write=partial(_write_episode, version),
        # LeRobot gives every picture to the policy, and its policies take three channels.
        needs=replace(needs, has_video=True, has_depth=False, longest_s=LONGEST_S),
        layout=version.files,
        finish=finish,
        cautions=_cautions,
        card_tags=("LeRobot",),
        # GR00T makes it again only if it is gone.
        outdated_by_an_addition=("meta/relative_stats.json",),
    )


def _cautions(manifest: Manifest) -> Iterator[str]:
    state = manifest.settings.shape.vectors["state"]
    units = {e.unit for e in state if e.name.endswith(".pos") and e.part.endswith("arm")}
    if units in ({"deg"}, {"percent"}):
        words = "degrees" if "deg" in units else "-100 to 100 of their range"
        yield (
            f"The joints are in {words}. Run the policy with LeRobot's "
            f"`use_degrees={str('deg' in units).lower()}`."
        )


def _write_episode(version: Version, clip: Clip, data_path: Path) -> Statistics:
    numbers = _numbers(clip, version)
    _write_rows(clip, version, numbers, data_path)
    found = {key: statistics.of_rows(values) for key, values in numbers.items()}
    for name in clip.settings.shape.cameras:
        key = features.camera_key(name)
        path = cleared_path(clip.folder / version.video_path(clip.position.index, key))
        _write_video(clip, name, path)
        found[key] = statistics.of_pictures(_sample_of_video(clip, name, path), 1 / 255)
    for name, depth in clip.settings.shape.depth.items():
        frames = clip.frames(name)[_sampled_rows(clip)]
        sample = [statistics.thinned(clip.episode.depth[name].frame(i)) for i in frames]
        is_mm = version.depth_unit(depth) == "mm"
        scale = depth.scale_m / MILLIMETRE_M if is_mm else depth.scale_m
        found[version.depth_key(name)] = statistics.of_pictures(sample, scale)
    return found


def add_language_column(path: Path) -> None:
    """Adds an empty language column to an episode. LeRobot needs it in every file or in none."""
    with pq.ParquetFile(path) as file:  # It stays readable when its name is taken away.
        if features.LANGUAGE in file.schema_arrow.names:
            return
        schema = _with_language(file.schema_arrow.empty_table(), []).schema
        with pq.ParquetWriter(cleared_path(path), schema, use_dictionary=False) as writer:
            for group in range(file.num_row_groups):
                writer.write_table(_with_language(file.read_row_group(group), []))


def _with_language(table: Any, entries: list[dict[str, Any]]) -> Any:
    column = pa.array([entries] * len(table), pa.list_(LANGUAGE_ENTRY))
    return table.append_column(features.LANGUAGE, column)


def _numbers(clip: Clip, version: Version) -> dict[str, NDArray[Any]]:
    table, position = clip.table, clip.position
    rows = np.arange(len(table))
    time_s = rows / table.fps
    return {features.vector_key(key): values for key, values in table.vectors.items()} | {
        "timestamp": _rounded_up(time_s) if version.rounds_stamps_up else time_s.astype(np.float32),
        "frame_index": rows,
        "episode_index": np.full_like(rows, position.index),
        "index": position.first_row + rows,
        "task_index": np.full_like(rows, position.task_index),
    }


def _rounded_up(time_s: NDArray[Any]) -> NDArray[np.float32]:
    """Stamps in single precision, none too early: GR00T N1.5 takes the frame that plays at one."""
    nearest_s = time_s.astype(np.float32)
    is_early = (nearest_s < time_s) & (time_s < LONGEST_ROUNDED_UP_S)
    return np.where(is_early, np.nextafter(nearest_s, np.float32(np.inf)), nearest_s)


def _write_rows(clip: Clip, version: Version, numbers: dict[str, NDArray[Any]], path: Path) -> None:
    captured = {f"capture.{key}": values for key, values in clip.table.capture_columns().items()}
    table = pa.table({key: _arrow(values) for key, values in (numbers | captured).items()})
    if version.has_language and clip.settings.has_language:
        table = _with_language(table, _language(clip))
    depth = {
        version.depth_key(name): _depth_pictures(clip, version, name)
        for name in clip.settings.shape.depth
    }
    # Before v3.0, LeRobot learns only from the file itself which columns are pictures.
    kinds = {key: {"_type": "Image"} for key in depth}
    about = {"huggingface": json.dumps({"info": {"features": kinds}})}
    schema = pa.schema([*table.schema, *((key, IMAGE) for key in depth)], about if depth else None)
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in table.to_batches(ROWS_WITH_DEPTH if depth else None):
            cells = [[{"bytes": b} for b in islice(each, len(batch))] for each in depth.values()]
            columns = [*batch.columns, *(pa.array(each, IMAGE) for each in cells)]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _arrow(values: NDArray[Any]) -> Any:
    if values.size == len(values):  # LeRobot cannot load a list of one.
        return pa.array(values.ravel())
    return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _language(clip: Clip) -> list[dict[str, Any]]:
    """The language column's entries. A subtask holds until the next, so the task fills gaps."""
    entries, row = [], 0
    for text, rows in groupby(clip.subtasks if any(clip.subtasks) else ()):
        entries.append(("assistant", text or clip.piece.task, "subtask", row / clip.table.fps))
        row += len(list(rows))
    if clip.piece.task == clip.episode.labels.task:
        entries += [("user", text, "task_aug", 0) for text in clip.episode.labels.paraphrases]
    return [dict(zip(LANGUAGE_ENTRY.names, each, strict=False)) for each in entries]


def _depth_pictures(clip: Clip, version: Version, name: str) -> Iterator[bytes]:
    from rigd.export import pictures  # OpenCV is slow to load, and colour alone needs none.

    depth = clip.settings.shape.depth[name]
    if version.depth_unit(depth) == "mm":
        return clip.converted_pictures(name, pictures.png)
    return clip.converted_pictures(name, lambda counts: pictures.tiff(depth.metres(counts)))


def _write_video(clip: Clip, name: str, path: Path) -> None:
    video, fps = clip.video(name), clip.table.fps
    camera = video.stored.camera.model_copy(update={"rate_hz": fps})
    mux(path, camera, video.codec, video.packets(fps))


def _sample_of_video(clip: Clip, name: str, path: Path) -> list[NDArray[Any]]:
    """A sample of keyframes, as the written file gives them back."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        # With a frame too few, LeRobot would silently show later rows the wrong picture.
        if stream.frames != len(clip.table):
            raise RigdError(f"{name} has fewer pictures than stamps. Add --without {name}.")
        stream.thread_count = 1
        sample = []
        for row in _sampled_rows(clip).tolist():
            container.seek(row * (stream.duration or 0) // stream.frames, stream=stream)
            picture = next(decoded(container)).to_ndarray(format="rgb24", threads=1)
            sample.append(statistics.thinned(picture))
        return sample


def _sampled_rows(clip: Clip) -> NDArray[np.int64]:
    rows = len(clip.table)
    count = min(max(rows // (SECONDS_A_SAMPLE * clip.table.fps), FEWEST_SAMPLES), MOST_SAMPLES)
    return np.unique((np.arange(count) * 2 + 1) * rows // (2 * count))
