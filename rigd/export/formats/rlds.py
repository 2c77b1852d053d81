"""RLDS, as a TensorFlow Datasets folder with one shard for each episode."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from rigd.export import pictures
from rigd.export.clip import Clip
from rigd.export.formats import FullExporter
from rigd.export.formats.tfrecord import Values, write_example
from rigd.export.manifest import ExportSettings, Manifest
from rigd.export.options import Needs
from rigd.export.staging import replace_file
from rigd.export.table import capture_dtypes

VERSION = "1.0.0"
TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}"
STEP_FLAGS = ("is_first", "is_last", "is_terminal")

Json = dict[str, Any]


def files(settings: ExportSettings, split: str, index: int, index_in_split: int) -> list[str]:
    return [_shard(settings, split, index_in_split)]


def write(clip: Clip, path: Path) -> None:
    metadata: dict[str, Values] = {
        "episode_id": [clip.episode.recorded.id.encode()],
        "episode_index": np.array([clip.position.index]),
        "success": np.array([clip.episode.labels.outcome == "success"]),
        "provenance": [clip.record.model_dump_json(exclude={"statistics"}).encode()],
    }
    features = {f"episode_metadata/{key}": values for key, values in metadata.items()}
    features |= {f"steps/{key}": values for key, values in _steps(clip).items()}
    write_example(path, features)


def finish(folder: Path, manifest: Manifest) -> None:
    settings = manifest.settings

    def size(split: str, index: int) -> int:
        return manifest.find(_shard(settings, split, index)).stat().st_size

    splits = [
        {
            "name": _split_name(settings, split),
            "filepathTemplate": TEMPLATE,
            "shardLengths": ["1"] * count,
            "numBytes": str(sum(size(split, index) for index in range(count))),
        }
        for split, count in manifest.totals.counts.items()
    ]
    info = {
        "name": settings.name,
        "version": VERSION,
        "description": f"Robot demonstrations at {settings.shape.fps} Hz. See ../README.md.",
        "fileFormat": "tfrecord",
        "splits": splits,
    }
    for name, content in {"dataset_info": info, "features": _features(settings)}.items():
        replace_file(folder / VERSION / f"{name}.json", json.dumps(content, indent=1) + "\n")


# Its trainers ask for their validation split by name.
NEEDS = Needs(splits=("train", "validation"))
EXPORTER = FullExporter(name="rlds", write=write, needs=NEEDS, layout=files, finish=finish)


def _split_name(settings: ExportSettings, split: str) -> str:
    """A split's name in the dataset. Without a "val", Octo and OpenVLA take one from "train"."""
    return "val" if split == "validation" and settings.options.edition > 1 else split


def _shard(settings: ExportSettings, split: str, index: int) -> str:
    return f"{VERSION}/{settings.name}-{_split_name(settings, split)}.tfrecord-{index:05d}"


def _vector_key(key: str) -> str:
    return key if key == "action" else f"observation/{key.replace('.', '_')}"


def _steps(clip: Clip) -> dict[str, Values]:
    table, shape = clip.table, clip.settings.shape
    rows = np.arange(len(table))
    is_last = rows == rows[-1]
    is_success = clip.episode.labels.outcome == "success"
    # A failure that the clock or a fault ended might have gone on to succeed.
    is_over = is_success or clip.episode.ref.termination == "operator"
    is_terminal = is_last & (clip.piece.is_last and is_over)
    steps: dict[str, Values] = {
        **{_vector_key(key): values for key, values in table.vectors.items()},
        **dict(zip(STEP_FLAGS, (rows == 0, is_last, is_terminal), strict=True)),
        "reward": (is_terminal & is_success).astype(np.float32),
        "discount": np.ones(len(rows), np.float32),
        "language_instruction": [clip.piece.task.encode()] * len(rows),
        "subtask": [text.encode() for text in clip.subtasks],
    }
    for key, values in table.capture_columns().items():
        steps[f"capture/{key.replace('.', '/')}"] = values
    for name in shape.cameras:
        steps[f"observation/image_{name}"] = list(clip.converted_pictures(name, pictures.jpeg))
    for name in shape.depth:
        steps[f"observation/depth_{name}"] = list(clip.converted_pictures(name, pictures.png))
    return steps


def _features(settings: ExportSettings) -> Json:
    shape = settings.shape
    steps = {
        **{key: _tensor("bool") for key in STEP_FLAGS},
        **{key: _tensor("float32") for key in ("reward", "discount")},
        **{key: _text() for key in ("language_instruction", "subtask")},
        **{f"capture/{k.replace('.', '/')}": _tensor(v) for k, v in capture_dtypes(shape).items()},
    }
    for key, elements in shape.vectors.items():
        named = ", ".join(f"{each.name} ({each.unit})" for each in elements)
        steps[_vector_key(key)] = _tensor("float32", len(elements)) | {"description": named}
    for name, camera in shape.cameras.items():
        steps[f"observation/image_{name}"] = _image("uint8", "jpeg", camera.height, camera.width, 3)
    for name, depth in shape.depth.items():
        image = _image("uint16", "png", depth.height, depth.width, 1)
        steps[f"observation/depth_{name}"] = image | {"description": f"In {depth.scale_m:g} m."}
    sequence = {"feature": _nested(steps), "length": "-1"}
    return _nested(
        {
            "steps": _connector("dataset_feature.Dataset", sequence=sequence),
            "episode_metadata/episode_id": _text(),
            "episode_metadata/episode_index": _tensor("int64"),
            "episode_metadata/success": _tensor("bool"),
            "episode_metadata/provenance": _text(),
        }
    )


def _nested(by_path: dict[str, Json]) -> Json:
    leaves: dict[str, Json] = {}
    branches: dict[str, dict[str, Json]] = {}
    for path, feature in by_path.items():
        head, _, rest = path.partition("/")
        (branches.setdefault(head, {}) if rest else leaves)[rest or head] = feature
    features = leaves | {head: _nested(branch) for head, branch in branches.items()}
    return _connector("features_dict.FeaturesDict", featuresDict={"features": features})


def _connector(python_class: str, **content: Json) -> Json:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{python_class}", **content}


def _dimensions(sides: tuple[int, ...]) -> Json:
    return {"dimensions": [str(side) for side in sides]}


def _tensor(dtype: str, *sides: int) -> Json:
    tensor = {"shape": _dimensions(sides), "dtype": dtype, "encoding": "none"}
    return _connector("tensor_feature.Tensor", tensor=tensor)


def _text() -> Json:
    return _connector("text_feature.Text", text={})


def _image(dtype: str, encoding: str, *sides: int) -> Json:
    image = {"shape": _dimensions(sides), "dtype": dtype, "encodingFormat": encoding}
    return _connector("image_feature.Image", image=image)
