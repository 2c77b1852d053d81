"""ALOHA's HDF5 files, one to an episode, as ACT reads them."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rigd.export import capture
from rigd.export.clip import Clip
from rigd.export.formats import files_of
from rigd.export.manifest import Manifest, Settings
from rigd.export.pictures import each_row
from rigd.export.records import Statistics
from rigd.export.staging import fresh
from rigd.export.table import Table, one_row_ahead

NAMES = {"state": "qpos", "velocity": "qvel"}
DEPTH_PACKING = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
PICTURE_AXES = 3  # At least: its row, its height and its width.


def files(settings: Settings, split: str, index: int, index_in_split: int) -> list[str]:
    folder = "" if split in settings.splits else f"{split}/"  # Only in an export of 0.1.
    return [f"{folder}episode_{index_in_split}.hdf5"]


def write(clip: Clip) -> Statistics:
    place, shape = clip.place, clip.settings.shape
    [name] = files(clip.settings, place.split, place.index, place.index_in_split)
    path = fresh(clip.folder / name)
    rows = clip.settings.padded_rows or len(clip.table)
    # Through a Python file, so that a full disk is an OSError, and never a wrong file.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(sim=False, fps=clip.table.fps, action_rows_ahead=1)
        file.attrs["task"] = clip.piece.task.replace("\0", "\N{REPLACEMENT CHARACTER}")
        file["capture/episode"] = clip.record.model_dump_json(exclude={"statistics"})
        for name, values in _numbers(clip, rows).items():
            file[name] = values
        file.create_group("observations/images")
        for name, camera in shape.cameras.items():
            size = (camera.height, camera.width, 3)
            _fill(_pictures(file, f"images/{name}", rows, size, np.uint8), clip, name)
        for name, depth in shape.depth.items():
            plane = (depth.height, depth.width)
            data = _pictures(file, f"depth/{name}", rows, plane, np.uint16, **DEPTH_PACKING)
            data.attrs["scale_m"] = depth.scale_m
            _fill(data, clip, name)
    return {}


def finish(folder: Path, manifest: Manifest) -> None:
    """Each file stands alone, but a longer episode makes the earlier ones longer too."""
    rows, earlier = manifest.settings.padded_rows, manifest.earlier
    if rows and earlier and rows != earlier.padded_rows:
        for name in files_of(manifest, manifest.first_added):
            lengthen(manifest.find(name), folder / name, rows)


def lengthen(source: Path, target: Path, rows: int) -> None:
    """Writes an exported episode again, with more padding. The two paths may be the same."""
    with (
        h5py.File(source, "r") as old,
        fresh(target).open("w+b") as raw,
        h5py.File(raw, "w") as new,
    ):
        new.attrs.update(old.attrs)
        length = len(old["action"])

        def copy(name: str, item: h5py.Dataset | h5py.Group) -> None:
            if isinstance(item, h5py.Group):
                new.create_group(name)
            elif not item.shape:
                new[name] = item[()]
            elif item.ndim < PICTURE_AXES:
                new[name] = _padded(item[:], rows)
            else:
                data = new.create_dataset_like(name, item, shape=(rows, *item.shape[1:]))
                data.attrs.update(item.attrs)
                for row in range(rows):
                    data[row] = item[min(row, length - 1)]

        old.visititems(copy)
        new["observations/qvel"][length:] = 0
        new["capture/padding"][length:] = True


def _numbers(clip: Clip, rows: int) -> dict[str, NDArray[Any]]:
    table, shape = clip.table, clip.settings.shape
    vectors = dict(table.vectors)
    # ACT pairs the observation of step t with the action of step t - 1.
    action = _padded(one_row_ahead(vectors.pop("action")), rows)
    is_motion = [
        each.convention in ("delta", "velocity")
        or each.unit.endswith("/s")
        or each.name.endswith(".vel")
        for each in shape.vectors["action"]
    ]
    action[len(table) - 1 :, is_motion] = 0
    if "velocity" not in vectors:  # ACT reads it, though it never uses it.
        vectors["velocity"] = _slope(table)
    found = {f"observations/{NAMES.get(k, k)}": _padded(v, rows) for k, v in vectors.items()}
    found["observations/qvel"][len(table) :] = 0
    found |= {f"capture/{key}": values for key, values in capture.columns(table).items()}
    found = {key.replace(".", "/"): _padded(values, rows) for key, values in found.items()}
    return found | {"action": action, "capture/padding": np.arange(rows) >= len(table)}


def _slope(table: Table) -> NDArray[np.float32]:
    """Of the state, over true time: rows that show the same frames share an instant."""
    time_ns, first, rows = np.unique(table.time_ns, return_index=True, return_inverse=True)
    state = table.vectors["state"]
    if len(first) == 1:
        return np.zeros_like(state)
    slope = np.gradient(state[first], (time_ns - time_ns[0]) / 1e9, axis=0)
    return np.asarray(slope[rows], np.float32)


def _padded(values: NDArray[Any], rows: int) -> NDArray[Any]:
    return values[np.minimum(np.arange(rows), len(values) - 1)]


def _pictures(
    file: h5py.File, name: str, rows: int, size: tuple[int, ...], dtype: type, **packing: object
) -> h5py.Dataset:
    path = f"observations/{name}"
    return file.create_dataset(path, (rows, *size), dtype, chunks=(1, *size), **packing)


def _fill(data: h5py.Dataset, clip: Clip, name: str) -> None:
    for row, picture in enumerate(each_row(clip, name, np.asarray)):
        data[row] = picture
    for row in range(len(clip.table), len(data)):
        data[row] = picture
