"""Usage: DATASET. ACT draws each sample's row at random."""

import sys

import numpy as np
from export import truth
from lanes.export import robots
from utils import EpisodicDataset, get_norm_stats

path, cameras, episodes, SAMPLES = sys.argv[1], ("front", "wrist"), range(len(robots.TASKS)), 200

statistics = get_norm_stats(path, len(episodes))
dataset = EpisodicDataset(episodes, path, cameras, statistics)
np.random.seed(0)
errors_s = []
for episode in [*episodes] * SAMPLES:
    pictures, state, actions, is_padding = dataset[episode]
    if not is_padding.any():  # The first two rows share their actions.
        continue
    state = state.numpy() * statistics["qpos_std"] + statistics["qpos_mean"]
    action = actions[0].numpy() * statistics["action_std"] + statistics["action_mean"]
    found = {
        "state": np.append(state[:6] / 2 + 0.5, truth.aloha_servo_share(state[6])),
        "action": np.append(action[:6] / 2 + 0.5, action[6]),
        "pictures": dict(zip(cameras, pictures.permute(0, 2, 3, 1) * 255, strict=True)),
    }
    errors_s.append(robots.check_row(episode, **found))
assert len(errors_s) > SAMPLES
print(f"ACT: {len(errors_s)} samples are right, to {max(errors_s) * 1000:.1f} ms.")
