"""A station's calibrations, and what its shifts measured against them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from rigd.cli.calib_text import FIGURES
from rigd.config.station import Station
from rigd.episode.durable import write_whole
from rigd.errors import RigdError
from rigd.shift.shift_log import Checked, Started, entries_in
from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration

SWAPPED = "The file has its width and height swapped, as a picture's `shape` does. Correct it."


def put_in_store(station: Station, calibration: Calibration) -> str:
    """Store a calibration, put it in use unless it is over its limit, and say which."""
    station.require_drivers()
    if unknown := calibration.cameras.keys() - station.camera_streams.keys():
        raise RigdError(
            f"The station has no camera '{min(unknown)}'. It has: "
            f"{', '.join(station.camera_streams)}. Give the cameras the station's names."
        )
    _require_sizes(station, calibration)
    if calibration.board is None:
        raise RigdError("The shift check needs a board. Name it with --board SPEC.")
    if len(calibration.cameras) > 1 >= len(calibration.fixed_cameras) and not calibration.arms:
        raise RigdError(
            "The cameras have lenses but no poses relative to each other, so no shift check could "
            "find one that moved. Write them with --out FILE, then run "
            "`rigd calib solve --calibration FILE`."
        )
    for name in calibration.fixed_cameras:
        if arm := station.camera_streams[name].arm:
            raise RigdError(
                f"Camera '{name}' rides on arm '{arm}', but is calibrated as a fixed camera. "
                "Keep its lens with `rigd calib solve --calibration FILE`."
            )
    store = Store(station.store_root)
    if calibration.quality and calibration.quality.problems:
        path = store.calibrations / f"{calibration.content_hash}.json"
        write_whole(path, calibration.to_json().encode())
        return f"Wrote {path}, but did not put it in use."
    install_calibration(store, calibration)
    return f"The station now uses calibration {calibration.content_hash}."


def _require_sizes(station: Station, calibration: Calibration) -> None:
    """Refuse a lens that was measured on another size of picture than its camera gives."""
    for name, camera in calibration.cameras.items():
        size = station.camera_streams[name].size
        if size is not None and camera.size != size:
            is_swapped = camera.size == size[::-1]
            raise RigdError(
                f"The calibration of camera '{name}' is for {camera.size[0]}x{camera.size[1]}, but "
                f"the camera gives {size[0]}x{size[1]}. "
                + (SWAPPED if is_swapped else "Calibrate it at that size, or change its size.")
            )


def history(store_root: Path) -> dict[str, list[dict[str, Any]]]:
    """Each camera's geometry checks, oldest first."""
    logs = sorted(Store(store_root).shifts.glob("[!.]*.jsonl"))
    cameras: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    shift = None
    for entry in entries_in(log.read_bytes() for log in logs):
        if isinstance(entry, Started):
            shift = entry.shift
        elif isinstance(entry, Checked) and entry.result.part == "geometry":
            result = entry.result
            if result.subject and result.verdict != "off":
                cameras[result.subject].append(
                    {"shift": shift, "at": entry.at.isoformat(), "verdict": result.verdict}
                    | {key: result.figures.get(key) for key in (*FIGURES, "cause", "calibration")}
                )
    return dict(sorted(cameras.items()))
