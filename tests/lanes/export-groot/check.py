"""Usage: DATASET. For GR00T N1.6 and later, with its own settings for an SO-100."""

import sys

import numpy as np
from gr00t.data.dataset.sharded_single_step_dataset import (
    ShardedSingleStepDataset,
    extract_step_data,
)
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.state_action.state_action_processor import StateActionProcessor
from gr00t.data.stats import generate_rel_stats, generate_stats
from lanes.export import robots
from so100_config import so100_config

path, tag = sys.argv[1], EmbodimentTag.NEW_EMBODIMENT


def shares(parts):
    return robots.so101_shares(np.hstack([parts["single_arm"], parts["gripper"]]))[0]


generate_stats(path)
generate_rel_stats(path, tag)
dataset = ShardedSingleStepDataset(path, tag, so100_config)
processor = StateActionProcessor(
    {tag.value: so100_config},
    {tag.value: dataset.get_dataset_statistics()},
    clip_outliers=False,
    use_relative_action=True,
)
errors_s, states = [], []
for episode in range(len(dataset.episode_loader)):
    table = dataset.episode_loader[episode]
    for row in range(len(table)):
        step = extract_step_data(table, row, so100_config, tag, allow_padding=True)
        pictures = {name: own[0] for name, own in step.images.items()}
        found = {"state": shares(step.states), "action": shares(step.actions)}
        errors_s.append(robots.check(episode, task=step.text, pictures=pictures, **found))
        state, action = processor.apply(step.states, step.actions, tag.value)
        assert all(np.isfinite(each).all() for each in action.values())
        states.append(np.hstack(list(state.values())))
# The export's own statistics put each joint between exactly -1 and 1.
np.testing.assert_allclose([-np.min(states, axis=0), np.max(states, axis=0)], 1, atol=1e-4)
robots.report("GR00T's ShardedSingleStepDataset", errors_s)
