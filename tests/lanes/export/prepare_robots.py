"""Usage: FOLDER FORMAT ROBOT... Exports two episodes of each to FOLDER/ROBOT, with no option."""

import subprocess
import sys
from pathlib import Path

from lanes.export import robots

from tests.export.crafted import camera
from tests.export.robots import aloha_arms, recorded, servo_arm

folder, format_name = Path(sys.argv[1]), sys.argv[2]

for robot in sys.argv[3:]:
    length = {"duration_s": robots.SECONDS}
    arms = aloha_arms(**length) if robot == "aloha" else servo_arm(robot, **length)
    store = folder / f"{robot}-store"
    for task, exposed_s in zip(robots.TASKS, robots.EXPOSED_S, strict=True):
        cameras = [camera(*each) for each in exposed_s.items()]
        recorded(store, *cameras, *arms, lacks=["top"], task=task, **length)
        arguments = ["export", store, folder / robot, "--format", format_name, "--append"]
        subprocess.run([sys.executable, "-m", "rigd", *arguments], check=True)
