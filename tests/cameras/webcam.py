"""A webcam's behaviour, to put behind a stand-in kernel or a real one."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from rigd_drivers.cameras.uvc.abi import Cid

MANUAL = 1
RANGES = {
    Cid.EXPOSURE_AUTO: (0, 3),
    Cid.EXPOSURE_ABSOLUTE: (3, 2047),
    Cid.EXPOSURE_AUTO_PRIORITY: (0, 1),
    Cid.AUTO_WHITE_BALANCE: (0, 1),
    Cid.WHITE_BALANCE_TEMPERATURE: (2000, 6500),
    Cid.FOCUS_AUTO: (0, 1),
    Cid.FOCUS_ABSOLUTE: (0, 250),
}
FACTORY = {
    Cid.EXPOSURE_AUTO: 3,
    Cid.EXPOSURE_ABSOLUTE: 250,
    Cid.EXPOSURE_AUTO_PRIORITY: 1,
    Cid.AUTO_WHITE_BALANCE: 1,
    Cid.WHITE_BALANCE_TEMPERATURE: 4000,
    Cid.FOCUS_AUTO: 1,
    Cid.FOCUS_ABSOLUTE: 0,
}
WELL_EXPOSED = 110
RIGHT_HALF_TINT = 20


@dataclass
class Webcam:
    product: str = "Webcam C1"
    serial: str | None = "A1B2"
    modes: tuple = (("mjpeg", 160, 120, 30), ("yuyv", 160, 120, 30), ("yuyv", 160, 120, 15))
    controls: dict = field(default_factory=FACTORY.copy)
    stuck: tuple = ()  # Controls that accept a value and ignore it.
    right_exposure: int = 120  # For this scene, in steps of 0.1 ms.
    sharp_focus: int = 35
    reports_exposure: bool = True  # Many report the last manual value instead.

    def set(self, cid, value):
        low, high = RANGES[cid]
        if cid not in self.stuck:
            self.controls[cid] = min(max(value, low), high)

    def brightness(self):
        exposure = self.right_exposure
        if self.controls.get(Cid.EXPOSURE_AUTO) == MANUAL:
            exposure = self.controls[Cid.EXPOSURE_ABSOLUTE]
        elif self.reports_exposure and Cid.EXPOSURE_ABSOLUTE in self.controls:
            self.controls[Cid.EXPOSURE_ABSOLUTE] = exposure
        if self.controls.get(Cid.FOCUS_AUTO):
            self.controls[Cid.FOCUS_ABSOLUTE] = self.sharp_focus
        return min(225, round(WELL_EXPOSED * (exposure / self.right_exposure) ** 0.5))

    def picture(self, pixel_format, width, height, count):
        """Grey, lighter on the right, with the frame's count in its first pixel."""
        luma = np.full((height, width), self.brightness(), np.uint8)
        luma[:, width // 2 :] += RIGHT_HALF_TINT
        luma[0, 0] = count % 256
        if pixel_format == "mjpeg":
            return cv2.imencode(".jpg", cv2.cvtColor(luma, cv2.COLOR_GRAY2BGR))[1].tobytes()
        return np.dstack([luma, np.full_like(luma, 128)]).tobytes()
