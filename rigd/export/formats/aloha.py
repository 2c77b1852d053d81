"""ALOHA's HDF5 files, one to an episode, as ACT reads them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rigd.export.clip import Clip
from rigd.export.formats import FullExporter
from rigd.export.manifest import ExportSettings, Manifest
from rigd.export.options import Needs
from rigd.export.staging import cleared_path
from rigd.export.table import Table, one_row_ahead
from rigd.export.units import joints_not_in

FPS = 50
ACT_JOINTS = 14
NAMES = {"state": "qpos", "velocity": "qvel"}
DEPTH_PACKING = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
PICTURE_AXES = 3  # At least: its row, its height and its width.


def files(settings: ExportSettings, split: str, index: int, index_in_split: int) -> list[str]:
    folder = "" if split in settings.splits else f"{split}/"  # Only in an export of 0.1.
    return [f"{folder}episode_{index_in_split}.hdf5"]


def write(clip: Clip, path: Path) -> None:
    shape = clip.settings.shape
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


def finish(folder: Path, manifest: Manifest) -> None:
    """Pads the earlier episodes further, if a longer one was added."""
    rows, earlier = manifest.settings.padded_rows, manifest.earlier
    if rows and earlier and rows != earlier.padded_rows:
        for name in EXPORTER.files_of_first(manifest, manifest.first_added):
            lengthen(manifest.find(name), folder / name, rows)


def cautions(manifest: Manifest) -> Iterator[str]:
    shape = manifest.settings.shape
    if others := joints_not_in({"rad", "m", "fraction"}, [shape.vectors["state"]]):
        yield f"ALOHA's own code expects radians and metres, and these are not: {others}."
    if len(shape.vectors["state"]) != ACT_JOINTS:
        yield f"The original ACT expects {ACT_JOINTS} joints. Set its state_dim to this robot's."
    if len({(camera.width, camera.height) for camera in shape.cameras.values()}) > 1:
        yield "ACT needs its cameras to have one size. Train on those that do."
    if len(manifest.totals.lengths) > 1 and not manifest.settings.padded_rows:
        yield (
            "The original ACT needs episodes of one length. Export to a new folder for it, and "
            "leave --no-equal-lengths out."
        )


EXPORTER = FullExporter(
    name="aloha",
    write=write,
    fps=FPS,
    needs=Needs(pads=True, recorder="aloha"),
    layout=files,
    finish=finish,
    cautions=cautions,
    action_note="It is stored one row early, as ACT reads it one row late.",
)


def lengthen(source: Path, target: Path, rows: int) -> None:
    """Writes an exported episode again, with more padding. The two paths may be the same."""
    with (
        h5py.File(source, "r") as old,
        cleared_path(target).open("w+b") as raw,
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
    found |= {f"capture/{key}": values for key, values in table.capture_columns().items()}
    found = {key.replace(".", "/"): _padded(values, rows) for key, values in found.items()}
    return found | {"action": action, "capture/padding": np.arange(rows) >= len(table)}


def _slope(table: Table) -> NDArray[np.float32]:
    """The state's rate of change over true time. Rows with the same frames share an instant."""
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
    for row, picture in enumerate(clip.pictures(name)):
        data[row] = picture
    for row in range(len(clip.table), len(data)):
        data[row] = picture
