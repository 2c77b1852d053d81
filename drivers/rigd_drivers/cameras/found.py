"""A camera that is plugged in, before anyone has named it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Mode(NamedTuple):
    width: int
    height: int
    fps: float


@dataclass(frozen=True)
class FoundCamera:
    driver: str
    model: str
    serial: str | None
    port: str | None = None
    modes: tuple[Mode, ...] = ()  # Empty where the camera scales to any size.
    built_in: bool = False  # Such as a laptop's own.

    def __str__(self) -> str:
        keys = {"serial": self.serial, "usb_port": self.port}
        known = ", ".join(f'{key} = "{value}"' for key, value in keys.items() if value)
        return f"{self.model} ({known})"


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
