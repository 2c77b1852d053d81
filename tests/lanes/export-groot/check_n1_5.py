"""Usage: DATASET. For GR00T N1.5, with its own settings for an SO-100 with two cameras."""

import sys

import numpy as np
from gr00t.data.dataset import LeRobotSingleDataset
from gr00t.experiment.data_config import So100DualCamDataConfig
from lanes.export import robots

path, config = sys.argv[1], So100DualCamDataConfig()


def shares(item, kind):
    return robots.so101_shares(np.hstack([item[f"{kind}.single_arm"], item[f"{kind}.gripper"]]))[0]


for backend in ("torchcodec", "decord"):
    dataset = LeRobotSingleDataset(path, config.modality_config(), "new_embodiment", backend)
    errors_s = []
    for index, (episode, _) in enumerate(dataset.all_steps):
        item = dataset[index]
        [task] = item["annotation.human.task_description"]
        pictures = {name: item[f"video.{name}"][0] for name in ("front", "wrist")}
        found = {kind: shares(item, kind) for kind in ("state", "action")}
        errors_s.append(robots.check(episode, task=task, pictures=pictures, **found))
    robots.report(f"GR00T's LeRobotSingleDataset, {backend}", errors_s)

trained = LeRobotSingleDataset(
    path, config.modality_config(), "new_embodiment", transforms=config.transform()
)
states = np.array([trained[index]["state"][0, :6] for index in range(len(trained))])
# The export's own statistics put each joint between exactly -1 and 1.
np.testing.assert_allclose([-states.min(axis=0), states.max(axis=0)], 1, atol=1e-4)
print("Every row passes through its training transforms.")
