"""Makes one calibration from other tools' files, or reads rigd's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from pydantic import ValidationError

from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.files.documents import read_document
from rigd_calib.files.foreign import cameras_in
from rigd_calib.geometry import inverse
from rigd_calib.model import Calibration, Camera, Quality, describe
from rigd_calib.report import Limits


def import_files(files: Sequence[tuple[str | None, Path]], board: Board | None) -> Calibration:
    """Each file comes with its camera's name, or with None to take the name that it gives.

    What was assumed or left out is in the result's `quality.warnings`.
    """
    if len(files) == 1 and b'"format_version"' in files[0][1].read_bytes():
        if files[0][0]:
            raise CalibError(f"{files[0][1]} names its own cameras. Leave out '{files[0][0]}='.")
        ours = Calibration.load(files[0][1])
        return ours.changed(board=str(board)) if board else ours
    cameras: dict[str, Camera] = {}
    warnings: list[str] = []
    for given, path in files:
        found, doubts = _read(path)
        warnings += [f"{path.name}: {doubt}" for doubt in doubts]
        names = given.split(",") if given else list(found)
        if len(names) != len(found):
            raise CalibError(f"{path} has {len(found)} cameras. Name them as A,B={path}.")
        for name, camera in zip(names, found.values(), strict=True):
            if name in cameras:
                raise CalibError(f"Two cameras are called '{name}'. Name one, as NAME={path}.")
            cameras[name] = camera
    poses = {n: np.array(c.world_from_camera) for n, c in cameras.items() if c.world_from_camera}
    if sum(np.array_equal(pose, np.eye(4)) for pose in poses.values()) > 1:
        # Each file has its own first camera for a world, and nothing ties them together.
        cameras, poses = {n: c.changed(world_from_camera=None) for n, c in cameras.items()}, {}
        warnings.append("The files share no world, so their cameras get no poses.")
    first = next(iter(poses or cameras))
    for name, pose in poses.items():
        rebased = np.eye(4) if name == first else inverse(poses[first]) @ pose
        cameras[name] = cameras[name].changed(world_from_camera=rebased)
    quality = Quality(
        verdict="unknown", limit_px=Limits().reprojection_px, warnings=tuple(warnings)
    )
    return Calibration(
        board=board and str(board),
        world=f"camera:{first}",
        cameras=cameras,
        quality=quality if warnings else None,
    )


def _read(path: Path) -> tuple[dict[str, Camera], list[str]]:
    warnings: list[str] = []
    try:
        return cameras_in(read_document(path), path.stem, warnings), warnings
    except ValidationError as error:
        raise CalibError(f"{path} is not a valid calibration. {describe(error)}") from error
    except KeyError as error:
        raise CalibError(
            f"{path} has no {error.args[0]}. It must be an OpenCV, ROS or Kalibr calibration."
        ) from error
    except (ValueError, TypeError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise CalibError(f"{path} cannot be read as a calibration: {reason}.") from error
