"""One episode's rows and videos, which both of LeRobot's layouts keep in the same way."""

import json
from collections.abc import Callable, Iterator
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
from rigd.export import capture, statistics
from rigd.export.clip import Clip
from rigd.export.formats import lerobot_features as features
from rigd.export.options import Options
from rigd.export.records import Statistics
from rigd.export.shape import MILLIMETRE_M
from rigd.export.staging import fresh

ROWS_WITH_DEPTH = 128  # In a row group, so that memory does not grow with the episode.
LONGEST_ROUNDED_UP_S = 1024  # Later, one step of a float32 is more than LeRobot tolerates.
SECONDS_A_SAMPLE = 3
FEWEST_SAMPLES, MOST_SAMPLES = 4, 64

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
SPEECH = pa.struct(
    [
        ("role", pa.string()),
        ("content", pa.string()),
        ("style", pa.string()),
        ("timestamp", pa.float32()),
        ("camera", pa.string()),
        ("tool_calls", pa.list_(pa.string())),
    ]
)


def write_episode(clip: Clip, data_path: str, video_path: Callable[[str], str]) -> Statistics:
    numbers = _numbers(clip)
    _write_rows(clip, numbers, fresh(clip.folder / data_path))
    found = {key: statistics.of_rows(values) for key, values in numbers.items()}
    for name in clip.settings.shape.cameras:
        key = features.camera_key(name)
        path = fresh(clip.folder / video_path(key))
        _write_video(clip, name, path)
        found[key] = statistics.of_pictures(_sample_of_video(clip, name, path), 1 / 255)
    for name, depth in clip.settings.shape.depth.items():
        frames = clip.frames(name)[_sampled_rows(clip)]
        sample = [statistics.thinned(clip.take.episode.depth[name].frame(i)) for i in frames]
        is_mm = features.depth_unit(clip.settings, name) == "mm"
        scale = depth.scale_m / MILLIMETRE_M if is_mm else depth.scale_m
        found[features.depth_key(clip.settings, name)] = statistics.of_pictures(sample, scale)
    return found


def add_language_column(path: Path) -> None:
    """To an episode exported before any had text. LeRobot needs it in every file or in none."""
    with pq.ParquetFile(path) as file:  # It stays readable when its name is taken away.
        if features.LANGUAGE in file.schema_arrow.names:
            return
        schema = _with_speech(file.schema_arrow.empty_table(), []).schema
        with pq.ParquetWriter(fresh(path), schema, use_dictionary=False) as writer:
            for group in range(file.num_row_groups):
                writer.write_table(_with_speech(file.read_row_group(group), []))


def _with_speech(table: Any, said: list[dict[str, Any]]) -> Any:
    speech = pa.array([said] * len(table), pa.list_(SPEECH))
    return table.append_column(features.LANGUAGE, speech)


def _numbers(clip: Clip) -> dict[str, NDArray[Any]]:
    table, place = clip.table, clip.place
    rows = np.arange(len(table))
    return {features.vector_key(key): values for key, values in table.vectors.items()} | {
        "timestamp": _timestamps(rows / table.fps, clip.settings.options),
        "frame_index": rows,
        "episode_index": np.full_like(rows, place.index),
        "index": place.first_row + rows,
        "task_index": np.full_like(rows, place.task_index),
    }


def _timestamps(time_s: NDArray[Any], options: Options) -> NDArray[np.float32]:
    """GR00T N1.5 takes the frame that plays at a stamp, so none may be rounded down."""
    nearest_s = time_s.astype(np.float32)
    if options.format != "lerobot-v2.1":
        return nearest_s
    is_early = (nearest_s < time_s) & (time_s < LONGEST_ROUNDED_UP_S)
    return np.where(is_early, np.nextafter(nearest_s, np.float32(np.inf)), nearest_s)


def _write_rows(clip: Clip, numbers: dict[str, NDArray[Any]], path: Path) -> None:
    captured = {f"capture.{key}": values for key, values in capture.columns(clip.table).items()}
    table = pa.table({key: _arrow(values) for key, values in (numbers | captured).items()})
    if features.has_language(clip.settings):
        table = _with_speech(table, _speech(clip))
    depth = {
        features.depth_key(clip.settings, name): _depth_pictures(clip, name)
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


def _speech(clip: Clip) -> list[dict[str, Any]]:
    """A subtask holds until the next, so the task stands in wherever no segment has text."""
    said, row = [], 0
    for text, rows in groupby(clip.subtasks if any(clip.subtasks) else ()):
        said.append(("assistant", text or clip.piece.task, "subtask", row / clip.table.fps))
        row += len(list(rows))
    if clip.piece.task == clip.take.labels.task:
        said += [("user", text, "task_aug", 0) for text in clip.take.labels.paraphrases]
    return [dict(zip(SPEECH.names, each, strict=False)) for each in said]


def _depth_pictures(clip: Clip, name: str) -> Iterator[bytes]:
    from rigd.export import pictures  # OpenCV is slow to load, and colour alone needs none.

    if features.depth_unit(clip.settings, name) == "mm":
        return pictures.each_row(clip, name, pictures.png)
    in_metres = partial(pictures.metres, depth=clip.settings.shape.depth[name])
    return pictures.each_row(clip, name, lambda counts: pictures.tiff(in_metres(counts)))


def _write_video(clip: Clip, name: str, path: Path) -> None:
    footage, fps = clip.footage(name), clip.table.fps
    camera = footage.camera.model_copy(update={"rate_hz": fps})
    mux(path, camera, clip.settings.shape.cameras[name].codec, footage.packets(fps))


def _sample_of_video(clip: Clip, name: str, path: Path) -> list[NDArray[Any]]:
    """Keyframes, as the written file gives them back."""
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
