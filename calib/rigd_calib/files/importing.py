"""Makes one calibration from other tools' files, or reads rigd's own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from pydantic import ValidationError

from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.files.documents import parse_document
from rigd_calib.files.foreign import cameras_in, rectified_in
from rigd_calib.files.plausible import require_plausible
from rigd_calib.files.reading import CALIBRATION_BYTES, read_within
from rigd_calib.files.rectified import Rectified, paired_poses
from rigd_calib.geometry import inverse
from rigd_calib.model import Calibration, Camera, Quality, describe
from rigd_calib.report import Limits


def import_files(files: Sequence[tuple[str | None, Path]], board: Board | None) -> Calibration:
    """Each file comes with its camera's name, or with None to take the name that it gives.

    What was assumed or left out is in the result's `quality.warnings`.
    """
    name, path = files[0]
    if len(files) > 1 or b'"format_version"' not in read_within(path, CALIBRATION_BYTES):
        calibration = _from_foreign(files)
    elif name:
        raise CalibError(f"{path} names its own cameras. Leave out '{name}='.")
    else:
        calibration = Calibration.load(path)
    if not calibration.quality or calibration.quality.verdict == "unknown":  # Or rigd measured it.
        require_plausible(calibration)
    return calibration.changed(board=str(board)) if board else calibration


def _from_foreign(files: Sequence[tuple[str | None, Path]]) -> Calibration:
    cameras: dict[str, Camera] = {}
    views: dict[str, Rectified] = {}
    warnings: list[str] = []
    for given, path in files:
        found, view, doubts = _read(path)
        warnings += [f"{path.name}: {doubt}" for doubt in doubts]
        names = given.split(",") if given else list(found)
        if len(names) != len(found):
            raise CalibError(f"{path} has {len(found)} cameras. Name them as A,B={path}.")
        for name, camera in zip(names, found.values(), strict=True):
            if name in cameras:
                raise CalibError(f"Two cameras are called '{name}'. Name one, as NAME={path}.")
            cameras[name] = camera
            if view and len(found) == 1 and not camera.world_from_camera:
                views[name] = view
    for name, pose in paired_poses(views, warnings).items():
        cameras[name] = cameras[name].changed(world_from_camera=pose)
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
        world=f"camera:{first}",
        cameras=cameras,
        quality=quality if warnings else None,
    )


def _read(path: Path) -> tuple[dict[str, Camera], Rectified | None, list[str]]:
    warnings: list[str] = []
    content = read_within(path, CALIBRATION_BYTES)
    try:
        document = parse_document(content)
        return cameras_in(document, path.stem, warnings), rectified_in(document, warnings), warnings
    except ValidationError as error:
        raise CalibError(f"{path} is not a valid calibration. {describe(error)}") from error
    except KeyError as error:
        raise CalibError(
            f"{path} has no {error.args[0]}. It must be an OpenCV, ROS or Kalibr calibration."
        ) from error
    except RecursionError as error:
        raise CalibError(f"{path} nests its values too deeply to be a calibration.") from error
    except (ValueError, TypeError, OverflowError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split()).replace('in "<unicode string>", ', "at ").rstrip(".")
        if isinstance(error, yaml.MarkedYAMLError) and b"\t" in content:
            reason += ". It has tabs, so indent it with spaces alone"
        raise CalibError(f"{path} cannot be read as a calibration: {reason}.") from error
