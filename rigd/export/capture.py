"""The columns that say how each row was made. No policy takes them as an input."""

from typing import Any

from numpy.typing import NDArray

from rigd.export.shape import Shape
from rigd.export.table import Table

FOR_EACH_CAMERA = {"frame": "int64", "offset_ns": "int64", "repeat": "bool"}


def dtypes(shape: Shape) -> dict[str, str]:
    cameras = [*shape.cameras, *shape.depth]
    own = {f"{key}.{name}": dtype for name in cameras for key, dtype in FOR_EACH_CAMERA.items()}
    return {"time_ns": "int64"} | own


def columns(table: Table) -> dict[str, NDArray[Any]]:
    found: dict[str, NDArray[Any]] = {"time_ns": table.time_ns}
    for name, pairing in table.pairings.items():
        found[f"frame.{name}"] = pairing.frames
        found[f"offset_ns.{name}"] = table.offset_ns(name)
        found[f"repeat.{name}"] = pairing.repeats
    return found
