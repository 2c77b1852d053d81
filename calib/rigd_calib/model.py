"""The calibration file: JSON, in metres and radians, with OpenCV's axes."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.reading import CALIBRATION_BYTES, read_within

Matrix = tuple[tuple[float, ...], ...]
LensModel = Literal["pinhole", "fisheye"]
Verdict = Literal["pass", "fail", "unknown"]

IDENTITY: Matrix = tuple(map(tuple, np.eye(4).tolist()))
DISTORTION_COUNTS = {"pinhole": (0, 4, 5, 8, 12, 14), "fisheye": (0, 4)}
RIGID_TOLERANCE = 2e-3  # Lets through a rotation that was typed with three decimals.
HASH_DIGITS = 16


def require_rigid(matrix: Matrix) -> Matrix:
    if [len(row) for row in matrix] != [4] * 4 or matrix[3] != (0, 0, 0, 1):
        raise ValueError("must be a 4x4 matrix whose last row is 0, 0, 0, 1")
    rotation = np.array(matrix)[:3, :3]
    stretch = np.abs(rotation @ rotation.T - np.eye(3)).max()
    if stretch > RIGID_TOLERANCE or np.linalg.det(rotation) < 0:
        raise ValueError("must be a rotation and a shift")
    return matrix


def _camera_matrix(matrix: Matrix) -> Matrix:
    if [len(row) for row in matrix] != [3] * 3 or min(matrix[0][0], matrix[1][1]) <= 0:
        raise ValueError("must be a 3x3 matrix with positive focal lengths")
    if matrix[2] != (0, 0, 1):
        raise ValueError("must have 0, 0, 1 as its last row; it may be transposed")
    return matrix


def _board_spec(spec: str) -> str:
    Board.parse(spec)
    return spec


Pose = Annotated[Matrix, AfterValidator(require_rigid)]


def _omitted() -> Any:
    """A field for an optional key that is left out of the file, and not written as null."""
    return Field(default=None, exclude_if=lambda value: value is None)


class _Part(BaseModel):
    # Keys of a later version mean nothing here, but an episode must embed the whole file.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """A validated part from fields that may be arrays."""
        return cls.model_validate(fields)

    def changed(self, **changes: Any) -> Self:
        """A validated copy with these changes, which may be arrays."""
        return self.model_validate({**dict(self), **changes})


class Joint(_Part):
    name: str
    type: Literal["revolute", "prismatic"] = "revolute"
    parent_from_joint: Pose  # At position zero.
    axis: tuple[float, float, float] = (0, 0, 1)


class Kinematics(_Part):
    """A serial chain from the base to the flange."""

    name: str
    joints: tuple[Joint, ...] = Field(min_length=1)
    last_from_flange: Pose = IDENTITY


class Reading(_Part):
    """How a joint is read: its position is `scale` times its channel in SI units, plus `offset`."""

    channel: str
    scale: float = 1
    offset: float = 0


class Arm(_Part):
    world_from_base: Pose
    kinematics: Kinematics | None = None  # None where the robot reports its own flange poses.
    readings: tuple[Reading, ...] = ()  # One for each joint, or none to take them as they come.
    # How far the board is from where the arm puts it, on poses that the fit did not use.
    error_mm: float | None = None
    error_deg: float | None = None

    @model_validator(mode="after")
    def _one_reading_a_joint(self) -> Self:
        if len(self.readings) not in (0, len(self.kinematics.joints) if self.kinematics else 0):
            raise ValueError("needs one reading for each joint of its kinematics")
        return self


class Camera(_Part):
    """A camera's lens, with its pose in the world or on a wrist if that is known."""

    serial: str | None = None
    model: LensModel = "pinhole"
    size: tuple[PositiveInt, PositiveInt]
    matrix: Annotated[Matrix, AfterValidator(_camera_matrix)]
    distortion: tuple[float, ...] = ()
    rms_px: float | None = None
    world_from_camera: Pose | None = _omitted()
    arm: str | None = _omitted()
    flange_from_camera: Pose | None = _omitted()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.distortion) not in DISTORTION_COUNTS[self.model]:
            raise ValueError(f"no {self.model} lens has {len(self.distortion)} distortion terms")
        if (self.arm is None) != (self.flange_from_camera is None):
            raise ValueError("a wrist camera needs both arm and flange_from_camera")
        if self.arm is not None and self.world_from_camera is not None:
            raise ValueError("a wrist camera has no world_from_camera")
        return self

    def replaced_by(self, serial: str | None) -> bool:
        return bool(self.serial and serial and self.serial != serial)


class Quality(_Part):
    """Whether the solve was within its limits, with its problems and warnings."""

    verdict: Verdict
    limit_px: float
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Calibration(_Part):
    format_version: Literal[1] = 1
    board: Annotated[str, AfterValidator(_board_spec)] | None = None
    world: str
    arms: dict[str, Arm] = {}
    cameras: dict[str, Camera] = Field(min_length=1)
    quality: Quality | None = _omitted()

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        worlds = [f"camera:{name}" for name in self.cameras] + [f"base:{a}" for a in self.arms]
        if self.world not in ("board", *worlds):
            raise ValueError(f"world must be one of: board, {', '.join(worlds)}")
        for name, camera in self.cameras.items():
            if camera.arm is not None and camera.arm not in self.arms:
                raise ValueError(f"camera '{name}' is on arm '{camera.arm}', which is not in arms")
        return self

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_within(path, CALIBRATION_BYTES)
        try:
            return cls.model_validate(json.loads(content))
        except ValidationError as error:
            raise CalibError(f"{path} is not a valid calibration. {describe(error)}") from error
        except (ValueError, RecursionError) as error:
            raise CalibError(
                f"{path} is not JSON ({error}). Convert another tool's file with "
                "`rigd calib import`."
            ) from error

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    @property
    def content_hash(self) -> str:
        """The calibration's name in a store, whatever its spacing, key order or stated defaults."""
        content = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:HASH_DIGITS]

    def parsed_board(self) -> Board:
        if self.board is None:
            raise CalibError("The calibration names no board. Give one with --board SPEC.")
        return Board.parse(self.board)

    @property
    def fixed_cameras(self) -> dict[str, Camera]:
        return {name: camera for name, camera in self.cameras.items() if camera.world_from_camera}


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    what = first["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{where}: {what}." if where else f"{what}."
