"""Exports that an earlier release wrote. They are never edited.

Usage: python -m tests.export.earlier CHECKOUT ARCHIVE, to have that release's checkout write them.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.export.crafted import camera, frame_times
from tests.export.robots import recorded, servo_arm

SECONDS = 0.5
# By folder: the robot, and what was typed.
EXPORTS = {
    "so101": ("so101", []),
    "koch": ("koch", ["--format", "lerobot-v2.1", "--units", "lerobot"]),
    "aloha": ("so101", ["--format", "aloha"]),
    "rlds": ("so101", ["--format", "rlds"]),
}


def record(store, robot, duration_s=SECONDS):
    wrist = camera("wrist", frame_times("top", duration_s) + 0.029)
    return recorded(store, wrist, *servo_arm(robot, duration_s=duration_s), duration_s=duration_s)


if __name__ == "__main__":
    released = os.environ | {"PYTHONPATH": "drivers:calib"}
    with TemporaryDirectory() as work, tarfile.open(sys.argv[2], "w:xz") as archive:
        for name, (robot, typed) in EXPORTS.items():
            store, out = Path(work, f"{name}-store"), Path(work, name)
            record(store, robot)
            command = [sys.executable, "-m", "rigd", "export", store, out, *typed]
            subprocess.run(command, cwd=sys.argv[1], env=released, check=True)
            archive.add(out, name)
