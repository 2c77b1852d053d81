"""Cameras that are plugged in: how errors list them, and the table that `rigd init` writes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue

from rigd_drivers.driver import Diagnosis, FoundDevice

DEPTH_CAMERA_HINTS = ("depth = true", "exposure_ms = 10  # Fixed, it keeps the latency constant.")
NO_SYNC_CONNECTOR = Diagnosis("ok", "It has no sync connector, so it runs freely.", "sync")


class Mode(NamedTuple):
    width: int
    height: int
    fps: float


USUAL_MODE = Mode(640, 480, 30)


@dataclass(frozen=True)
class FoundCamera:
    model: str
    serial: str | None
    port: str | None = None
    modes: tuple[Mode, ...] = ()  # Empty where the camera scales to any size.
    built_in: bool = False  # Such as a laptop's own.

    def __str__(self) -> str:
        keys = {"serial": self.serial, "usb_port": self.port}
        known = ", ".join(f'{key} = "{value}"' for key, value in keys.items() if value)
        return f"{self.model} ({known})"


def as_device(
    camera: FoundCamera,
    found: Sequence[FoundCamera],
    hints: tuple[str, ...] = (),
    *,
    is_side_by_side: bool = False,
) -> FoundDevice:
    """The camera with a table for it, in the mode that is nearest to the usual one.

    The table names its serial, so that it can move to another socket, unless another has that too.
    """
    is_unique = camera.serial and sum(other.serial == camera.serial for other in found) == 1
    views = 2 if is_side_by_side else 1
    modes = [
        Mode(width // views, height, int(fps) if fps == int(fps) else fps)
        for width, height, fps in camera.modes
        if width % (2 * views) == 0 and height % 2 == 0
    ]
    table: dict[str, JsonValue] = {
        **({"serial": camera.serial} if is_unique else {"usb_port": camera.port}),
        **min(modes, key=_distance_from_usual, default=USUAL_MODE)._asdict(),
        **({"side_by_side": True} if is_side_by_side else {}),
    }
    return FoundDevice("camera", str(camera), table, hints, camera.built_in)


def _distance_from_usual(mode: Mode) -> tuple[float, ...]:
    """The rate matters most, since it bounds how well skew can be measured."""
    too_slow = max(0, round(USUAL_MODE.fps - mode.fps))
    return too_slow, abs(mode.width * mode.height - USUAL_MODE.width * USUAL_MODE.height), mode.fps


def plugged_in(cameras: Iterable[FoundCamera]) -> str:
    """A sentence for the owner of a camera that was not found."""
    listed = "; ".join(map(str, cameras))
    return f"Plugged in: {listed}." if listed else "No camera of this kind is plugged in."


def offered(modes: Iterable[Mode]) -> str:
    """A sentence for the owner of a camera that lacks the mode asked for."""
    rates: dict[tuple[int, int], list[str]] = {}
    for width, height, fps in sorted(set(modes)):
        rates.setdefault((width, height), []).append(f"{fps:.4g}")
    listed = "; ".join(f"{w}x{h} at {', '.join(fps)}" for (w, h), fps in rates.items())
    return f"Set width, height and fps to one of: {listed}." if listed else "It lists no modes."
