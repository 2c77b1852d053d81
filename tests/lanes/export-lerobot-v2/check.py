"""Usage: FOLDER. Runs in the old LeRobot's own environment."""

import sys
from importlib.metadata import version
from pathlib import Path

from lanes.export.lerobot_rows import check_rows
from lerobot.datasets.lerobot_dataset import LeRobotDataset

folder = Path(sys.argv[1])

known = LeRobotDataset("rigd/known", root=folder / "known", video_backend="pyav")
rows = check_rows(known, "observation.depth.wrist_depth", 1000)
print(f"LeRobot {version('lerobot')}: {rows} rows are right, with exact depth.")

# As openpi asks for them.
chunks = {"action": [step / 30 for step in range(10)]}
simulated = LeRobotDataset(
    "rigd/sim", root=folder / "sim", delta_timestamps=chunks, video_backend="pyav"
)
for index in range(len(simulated)):
    assert simulated[index]["action"].shape == (10, 7)
print(f"{len(simulated)} simulated rows load with chunks of actions.")
