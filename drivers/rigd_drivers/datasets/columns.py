"""An episode as a table of columns, and which of them are the state and the action."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rigd_drivers.datasets import OptionError
from rigd_drivers.datasets import words as w
from rigd_drivers.datasets.frame_sources import Stills, Video

Floats = NDArray[np.float64]

USUAL_STATE = ("observation.state", "observations.qpos", "observation.qpos", "state", "qpos")
USUAL_ACTION = ("action", "actions")
GRIPPER_COLUMN = w.vocabulary("gripper grippers hand hands effector")
UNINFORMATIVE = w.vocabulary("motor motors state states action actions dim value axis qpos")


@dataclass(frozen=True)
class Column:
    values: Floats  # As [row, element].
    names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Table:
    """An episode as its format holds it, with one row for each frame."""

    rate_hz: float
    columns: dict[str, Column]
    stamps: dict[str, NDArray[Any]]  # Columns that may be times, in their own type.
    colour: dict[str, Video | Stills]
    depth: dict[str, Video | Stills]
    robot_type: str = ""


@dataclass(frozen=True)
class Vector:
    """Columns side by side, with a different name for each element."""

    values: Floats
    names: tuple[str, ...]
    named: bool  # Whether the names say what the elements are.


def state_keys(columns: Mapping[str, Column], chosen: Sequence[str]) -> list[str]:
    candidates = [key for key in columns if not w.says(key, w.ACTION)]
    keys = _checked(columns, chosen) or _find(columns, candidates, USUAL_STATE)
    if not keys:
        raise OptionError(
            f"No column looks like the robot's state. Name it with --state. {_listing(columns)}"
        )
    return keys


def action_keys(columns: Mapping[str, Column], chosen: Sequence[str]) -> list[str]:
    candidates = [key for key in columns if w.says(key, w.ACTION)]
    return _checked(columns, chosen) or _find(columns, candidates, USUAL_ACTION)


def side_by_side(columns: Mapping[str, Column], keys: Sequence[str]) -> Vector:
    names: list[str] = []
    for key in keys:
        column = columns[key]
        part = "_".join(word for word in w.words(key) if word not in w.STATE | w.ACTION)
        width = column.values.shape[1]
        if column.names and len(keys) == 1:
            own = list(column.names)
        elif column.names:
            own = [f"{part}.{name}" for name in column.names]
        else:
            own = [part] if width == 1 and part else [f"{part or 'dim'}_{i}" for i in range(width)]
        names += own
    if len(set(names)) < len(names):
        names = [f"{name}#{index}" for index, name in enumerate(names)]
    given = (name for key in keys for name in columns[key].names or ())
    said = {word for name in given for word in w.words(name) if not word.isdigit()}
    return Vector(
        np.hstack([columns[key].values for key in keys]),
        tuple(names),
        named=len(keys) > 1 or bool(said - UNINFORMATIVE),
    )


def _checked(columns: Mapping[str, Column], chosen: Sequence[str]) -> list[str]:
    keys = [key if key in columns else key.strip("/").replace("/", ".") for key in chosen]
    for key in keys:
        if key not in columns:
            raise OptionError(f"There is no numeric column '{key}'. {_listing(columns)}")
    return keys


def _find(columns: Mapping[str, Column], candidates: list[str], usual: Sequence[str]) -> list[str]:
    """The column with a usual name, or else those of joints or of a pose, with the grippers'."""
    wide = [key for key in candidates if columns[key].values.shape[1] > 1]
    if whole := [key for key in usual if key in wide]:
        return whole[:1]
    positions = [key for key in candidates if not w.says(key, w.NOT_POSITION)]
    grippers = [key for key in positions if w.says(key, GRIPPER_COLUMN) and not w.says(key, w.POSE)]
    others = [key for key in positions if key in wide and key not in grippers]
    poses = [key for key in others if w.says(key, w.POSE)]
    joints = [key for key in others if w.says(key, w.JOINT) and key not in poses]
    if arms := joints or poses or [key for key in others if w.says(key, {"state", "proprio"})]:
        return arms + grippers
    return [key for key in usual if key in candidates][:1]


def _listing(columns: Mapping[str, Column]) -> str:
    return f"The numeric columns are: {', '.join(columns) or 'none'}."
