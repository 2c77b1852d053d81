"""Lets a webcam's automatic controls settle, and then holds them still.

Left automatic, they change latency (exposure), intrinsics (focus) and the frame rate.
"""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from rigd_drivers.cameras.uvc import abi
from rigd_drivers.cameras.uvc.abi import Cid
from rigd_drivers.cameras.uvc.node import VideoNode
from rigd_drivers.cameras.uvc.settings import UvcSettings

MEASURE_S = 0.2  # Long enough for a new exposure to reach the picture.
LEAST_MEASUREMENTS = 5
MOST_MEASUREMENTS = 10
STEADY_SHARE = 0.02
SAME_BRIGHTNESS_SHARE = 0.1
CORRECTIONS = 3
GAMMA = 2.2
DARK, LIT = 30, 60  # Mean luma. Video black is 16.
EXPOSURE_ROUNDING = 0.1
OTHER_LIGHT_RATIO = 1.4  # A ratio of mean luma: about twice the light, or half.
OTHER_LIGHT_NS = 15_000_000_000  # Longer than a hand or a close object stays in view.
LOOK_PERIOD_NS = 1_000_000_000

# Each automatic mode: its name, and its value when off.
AUTOMATIC = {
    Cid.EXPOSURE_AUTO: ("exposure", abi.EXPOSURE_MANUAL),
    Cid.AUTOGAIN: ("gain", 0),
    Cid.AUTO_WHITE_BALANCE: ("white balance", 0),
    Cid.FOCUS_AUTO: ("focus", 0),
    Cid.EXPOSURE_AUTO_PRIORITY: ("frame rate", 0),
}
HELD = (Cid.EXPOSURE_ABSOLUTE, Cid.GAIN, Cid.WHITE_BALANCE_TEMPERATURE, Cid.FOCUS_ABSOLUTE)
MeasureBrightness = Callable[[float], float]  # Of the last frame of so many seconds.


class LockedControls(BaseModel):
    """The values at which a webcam's controls are held. They are saved for a reopening."""

    values: dict[Cid, int]
    warnings: list[str] = []
    in_the_dark: bool = False  # As with the lights off or a lens cap on, so it will not do later.
    brightness: float | None = None  # Of the picture under it, where rigd chose the exposure.
    is_outdated: bool = False  # The light has changed since.


class LightWatch:
    """Notices that the light is no longer that of the lock. Lights that are off do not count."""

    def __init__(self, locked_brightness: float) -> None:
        self.change: Literal["darker", "brighter"] | None = None
        self.due_ns = 0
        self._locked = locked_brightness
        self._usual_ns: int | None = None

    def look(self, time_ns: int, brightness: float) -> None:
        self.due_ns = time_ns + LOOK_PERIOD_NS
        ratio = brightness / self._locked
        if (
            self._usual_ns is None
            or brightness < DARK
            or 1 / OTHER_LIGHT_RATIO < ratio < OTHER_LIGHT_RATIO
        ):
            self._usual_ns, self.change = time_ns, None
        elif time_ns - self._usual_ns >= OTHER_LIGHT_NS:
            self.change = "darker" if ratio < 1 else "brighter"


def read_modes(node: VideoNode) -> dict[Cid, int]:
    return {cid: value for cid in AUTOMATIC if (value := node.get(cid)) is not None}


def settle(
    node: VideoNode,
    settings: UvcSettings,
    measure: MeasureBrightness,
    earlier: LockedControls | None,
) -> LockedControls:
    """Find the values to hold. An earlier lock's focus stays, since the intrinsics depend on it."""
    _make_automatic(node)
    brightness = _settled_brightness(measure) if read_modes(node) else None
    lock = LockedControls(
        values={cid: value for cid in HELD if (value := node.get(cid)) is not None}
    )
    lock.in_the_dark = brightness is not None and brightness < DARK
    if settings.focus is not None:
        lock.values[Cid.FOCUS_ABSOLUTE] = settings.focus
    elif earlier and Cid.FOCUS_ABSOLUTE in earlier.values:
        lock.values[Cid.FOCUS_ABSOLUTE] = earlier.values[Cid.FOCUS_ABSOLUTE]
    if settings.exposure_ms is not None:
        lock.values[Cid.EXPOSURE_ABSOLUTE] = _steps(settings.exposure_ms)
    elif Cid.EXPOSURE_ABSOLUTE in lock.values and brightness:
        _match_brightness(node, lock, settings.fps, brightness, measure)
    return lock


def hold(node: VideoNode, lock: LockedControls, settings: UvcSettings) -> list[str]:
    """Switch the automatic modes off and set the values. Returns a warning for each failure."""
    warnings = []
    for cid in read_modes(node):
        name, off = AUTOMATIC[cid]
        node.set(cid, off)
        if node.get(cid) != off:
            warnings.append(
                f"Its {name} will not lock, and may change during an episode. "
                "Keep the light and the scene steady, or use another camera."
            )
    for cid, value in lock.values.items():
        node.set(cid, value)
    for key, cid in (("exposure_ms", Cid.EXPOSURE_ABSOLUTE), ("focus", Cid.FOCUS_ABSOLUTE)):
        wanted = getattr(settings, key)
        if wanted is not None and not _has_value(node, cid, lock.values[cid]):
            warnings.append(
                f"It does not take {key} = {wanted:g}. Try another value, or remove it."
            )
    return warnings + lock.warnings


def exposure_ns(node: VideoNode) -> int | None:
    """The exposure time, or None unless it is really held."""
    steps = node.get(Cid.EXPOSURE_ABSOLUTE)
    held = node.get(Cid.EXPOSURE_AUTO) == abi.EXPOSURE_MANUAL
    return steps * abi.EXPOSURE_STEP_NS if held and steps else None


def _has_value(node: VideoNode, cid: Cid, wanted: int) -> bool:
    value = node.get(cid)
    return value is not None and abs(value - wanted) <= EXPOSURE_ROUNDING * wanted


def _steps(exposure_ms: float) -> int:
    return max(1, round(exposure_ms * 1e6 / abi.EXPOSURE_STEP_NS))


def _make_automatic(node: VideoNode) -> None:
    """Switches the automatic modes on. They may still be locked by the last program."""
    node.set(Cid.EXPOSURE_AUTO_PRIORITY, 0)
    any(node.set(Cid.EXPOSURE_AUTO, mode) for mode in abi.EXPOSURE_AUTOMATIC)
    for cid in (Cid.AUTOGAIN, Cid.AUTO_WHITE_BALANCE, Cid.FOCUS_AUTO):
        node.set(cid, 1)


def _settled_brightness(measure: MeasureBrightness) -> float:
    brightness = 0.0
    for count in range(1, MOST_MEASUREMENTS + 1):
        before, brightness = brightness, measure(MEASURE_S)
        if count >= LEAST_MEASUREMENTS and abs(brightness - before) <= STEADY_SHARE * before:
            break
    return brightness


def _match_brightness(
    node: VideoNode, lock: LockedControls, fps: float, target: float, measure: MeasureBrightness
) -> None:
    """Finds the exposure that gives the target's brightness. Many webcams do not report it."""
    limits = node.control_range(Cid.EXPOSURE_ABSOLUTE)
    node.set(Cid.EXPOSURE_AUTO, abi.EXPOSURE_MANUAL)
    if not limits or node.get(Cid.EXPOSURE_AUTO) != abi.EXPOSURE_MANUAL:
        return
    longest = min(limits[-1], int(1e9 / fps / abi.EXPOSURE_STEP_NS))
    steps = lock.values[Cid.EXPOSURE_ABSOLUTE]
    for _ in range(1 + CORRECTIONS):
        steps = lock.values[Cid.EXPOSURE_ABSOLUTE] = max(limits[0], 1, min(steps, longest))
        node.set(Cid.EXPOSURE_ABSOLUTE, steps)
        lock.brightness = max(measure(MEASURE_S), 1)
        ratio = target / lock.brightness
        if abs(ratio - 1) <= SAME_BRIGHTNESS_SHARE:
            return
        steps = round(steps * ratio**GAMMA)
    lock.warnings.append(
        f"With its exposure locked, its picture is {'darker' if ratio > 1 else 'brighter'} than "
        "it would choose. Change the light, or set exposure_ms."
    )
