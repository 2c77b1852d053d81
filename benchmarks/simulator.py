"""The CPU time of one simulated frame, on one thread."""

import time

import cv2

from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera

SECONDS = 8
ONE_ARM = {"arm": SimArm()}
TWO_ARMS = {"arm": SimArm(side="left"), "other": SimArm(side="right")}

cv2.setNumThreads(1)
print("picture   scene               fixed    wrist")
for width, height in [(320, 240), (640, 480)]:
    for scene, arms, keys in [
        ("one arm", ONE_ARM, {}),
        ("two arms", TWO_ARMS, {}),
        ("one arm and depth", ONE_ARM, {"depth": True}),
        ("rolling shutter", ONE_ARM, {"readout_ms": 20}),
    ]:
        costs = ""
        for carrier in (None, "arm"):
            camera = SimCamera(width=width, height=height, arm=carrier, **keys)
            station = OfflineStation({"camera": camera, **arms})
            started = time.process_time()
            frames = len({time_ns for time_ns, _ in station.samples("camera", 0, SECONDS)})
            costs += f"{(time.process_time() - started) / frames * 1e3:6.1f} ms"
        print(f"{width}x{height}   {scene:17}{costs}")
