"""Usage: FOLDER. Runs in LeRobot's own environment."""

import sys
from importlib.metadata import version
from pathlib import Path

from lanes.export import scenario
from lanes.export.lerobot_rows import check_rows
from lerobot.datasets.dataset_tools import delete_episodes
from lerobot.datasets.language_render import active_at
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.utils.import_utils import get_safe_default_video_backend

folder = Path(sys.argv[1])

# torchcodec is the default wherever FFmpeg's libraries are installed.
for backend in sorted({"pyav", get_safe_default_video_backend()}):
    known = LeRobotDataset("rigd/known", root=folder / "known", video_backend=backend)
    rows = check_rows(known, "observation.images.wrist_depth", 1)
    print(f"LeRobot {version('lerobot')}, {backend}: {rows} rows are right, with exact depth.")

for index, (_, episode, row) in enumerate(scenario.ROWS):
    item = known.hf_dataset[index]
    said = item["language_persistent"] or []
    subtask = active_at(float(item["timestamp"]), persistent=said, style="subtask")
    expected = (episode.subtask(row) or episode.task) if episode.has_text else None
    assert (subtask and subtask["content"]) == expected
    assert (scenario.PARAPHRASE in [each["content"] for each in said]) == episode.has_text
print("Every row has its subtask.")

simulated = LeRobotDataset("rigd/sim", root=folder / "sim")
rest = delete_episodes(simulated, [0], output_dir=folder / "rest", repo_id="rigd/rest")
assert rest.num_episodes == 1
assert (rest[5]["action"] == simulated[simulated.meta.episodes[0]["length"] + 5]["action"]).all()
assert "action" in rest.meta.stats
print("LeRobot's own editing keeps the rows and the statistics.")
