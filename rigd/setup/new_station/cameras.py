"""A table for each camera found."""

from collections.abc import Sequence
from typing import Any

from rigd_drivers.cameras.found import FoundCamera, Mode

USUAL = Mode(640, 480, 30)
SIDE_BY_SIDE_ASPECT = 2.6  # Two 4:3 views. No single picture is so wide.
Table = dict[str, Any]


def camera_table(camera: FoundCamera, found: Sequence[FoundCamera]) -> Table:
    """Bound by its serial, so that it can move to another socket, unless that is not its own."""
    unique = camera.serial and sum(other.serial == camera.serial for other in found) == 1
    table: Table = {"driver": camera.driver}
    table |= {"serial": camera.serial} if unique else {"usb_port": camera.port}
    views = 2 if _is_side_by_side(camera) else 1
    modes = [
        Mode(width // views, height, fps)
        for width, height, fps in camera.modes
        if width % (2 * views) == 0 and height % 2 == 0
    ]
    mode = min(modes, key=_distance, default=USUAL)
    fps = int(mode.fps) if mode.fps == int(mode.fps) else mode.fps
    table |= {"width": mode.width, "height": mode.height, "fps": fps}
    return table | ({"side_by_side": True} if views == 2 else {})


def preset_for(tables: Sequence[Table]) -> str:
    """A webcam's stamps are not good enough for the standard limits."""
    return "webcam" if any(table["driver"] == "uvc" for table in tables) else "standard"


def _is_side_by_side(camera: FoundCamera) -> bool:
    wide = [mode.width >= SIDE_BY_SIDE_ASPECT * mode.height for mode in camera.modes]
    return camera.driver == "uvc" and 2 * sum(wide) > len(wide)


def _distance(mode: Mode) -> tuple[float, ...]:
    """The rate matters most, since it bounds how well skew can be measured."""
    too_slow = max(0, round(USUAL.fps - mode.fps))
    return too_slow, abs(mode.width * mode.height - USUAL.width * USUAL.height), mode.fps
