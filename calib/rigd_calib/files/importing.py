"""Makes one calibration from other tools' files, or reads rigd's own."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from pydantic import ValidationError

from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.files.documents import parse_document
from rigd_calib.files.foreign import Rectified, cameras_in, paired_poses, rectified_in
from rigd_calib.geometry import inverse
from rigd_calib.model import Calibration, Camera, Quality, describe
from rigd_calib.reading import CALIBRATION_BYTES, read_within
from rigd_calib.report import Limits

FARTHEST_M = 4.0  # From a camera or an arm's base to the nearest other.
LONGEST_MOUNT_M = 1.0
SHORTEST_FOCAL = 0.05  # In picture widths. A lens that sees all round has 0.16.
OTHER_SIZE_RATIO = 1.4  # A lens is off centre by far less.
SAME_SCALE = 0.15


def import_files(files: Sequence[tuple[str | None, Path]], board: Board | None) -> Calibration:
    """Make one calibration from files, each with its camera's name, or None for the file's own.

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
        _require_plausible(calibration)
    return calibration.changed(board=str(board)) if board else calibration


def _from_foreign(files: Sequence[tuple[str | None, Path]]) -> Calibration:
    cameras: dict[str, Camera] = {}
    views: dict[str, Rectified] = {}
    warnings: list[str] = []
    for given, path in files:
        found, view, file_warnings = _read(path)
        warnings += [f"{path.name}: {warning}" for warning in file_warnings]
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
        world=f"camera:{first}", cameras=cameras, quality=quality if warnings else None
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


def _require_plausible(calibration: Calibration) -> None:
    """Refuse a calibration whose numbers must be in the wrong units."""
    for name, camera in calibration.cameras.items():
        _require_pixels(name, camera)
        mount = camera.flange_from_camera
        if mount and (mount_m := np.linalg.norm(np.array(mount)[:3, 3])) > LONGEST_MOUNT_M:
            raise _not_metres(
                f"Camera '{name}' is {mount_m:.4g} m from its flange", LONGEST_MOUNT_M
            )
    poses = {f"Camera '{n}'": c.world_from_camera for n, c in calibration.fixed_cameras.items()}
    poses |= {f"Arm '{name}'": arm.world_from_base for name, arm in calibration.arms.items()}
    places = np.array(list(poses.values())).reshape(-1, 4, 4)[:, :3, 3]
    for index, what in enumerate(poses if len(poses) > 1 else ()):
        gap_m = np.linalg.norm(np.delete(places, index, axis=0) - places[index], axis=1).min()
        if gap_m > FARTHEST_M:
            raise _not_metres(f"{what} is {gap_m:.4g} m from the nearest other", FARTHEST_M)


def _require_pixels(name: str, camera: Camera) -> None:
    """Refuse a camera matrix that is not in pixels of the camera's own pictures.

    A crop also moves the centre, but seldom alike along both axes.
    """
    matrix, (width, height) = np.array(camera.matrix), camera.size
    if (focal := min(matrix[0, 0], matrix[1, 1])) < SHORTEST_FOCAL * width:
        raise CalibError(
            f"Camera '{name}' has a focal length of {focal:g} for pictures {width} pixels wide. "
            "Write its matrix in pixels, and not in millimetres or in widths."
        )
    across, down = 2 * matrix[:2, 2] / camera.size
    is_scaled = math.isclose(across, down, rel_tol=SAME_SCALE)
    if is_scaled and not 1 / OTHER_SIZE_RATIO < across < OTHER_SIZE_RATIO:
        raise CalibError(
            f"Camera '{name}' has its centre at {matrix[0, 2]:.0f}, {matrix[1, 2]:.0f}, so its "
            f"matrix is not for pictures of {width}x{height}. Give the size that it was measured "
            "on, or scale the matrix with the size."
        )


def _not_metres(finding: str, limit_m: float) -> CalibError:
    return CalibError(
        f"{finding}, and the limit is {limit_m:g} m. The file is probably in millimetres or "
        "centimetres. Write its translations in metres."
    )
