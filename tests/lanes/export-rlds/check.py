"""Usage: FOLDER. Runs in TensorFlow's own environment."""

import json
import sys
from pathlib import Path

import tensorflow_datasets as tfds
from lanes.export import scenario

tfds.core.utils.gcs_utils._is_gcs_disabled = True  # It would look the name up online.
folder = Path(sys.argv[1])

builder = tfds.builder_from_directory(folder / "known/1.0.0")
episodes = list(tfds.as_numpy(builder.as_dataset(split="train")))
assert [each["episode_metadata"]["episode_index"] for each in episodes] == [0, 1, 2]
for expected, episode in zip(scenario.EPISODES, episodes, strict=True):
    assert json.loads(episode["episode_metadata"]["provenance"])["task"] == expected.task
    steps = list(episode["steps"])
    assert len(steps) == scenario.FRAMES
    for row, step in enumerate(steps):
        seen, is_last = step["observation"], row == scenario.FRAMES - 1
        assert step["is_first"] == (row == 0)
        assert step["is_last"] == step["is_terminal"] == step["reward"] == is_last
        assert step["subtask"].decode() == expected.subtask(row)
        assert abs(step["capture"]["offset_ns"]["wrist"] + 5_000_000) < 10
        expected.check(
            row,
            task=step["language_instruction"].decode(),
            state=seen["state"],
            action=step["action"],
            top=seen["image_top"],
            wrist=seen["image_wrist"],
            depth_mm=seen["depth_wrist_depth"],
        )
print(f"tensorflow_datasets {tfds.__version__}: {len(scenario.ROWS)} steps are right, depth too.")

# By name and with a slice, as OpenVLA and Octo ask for it.
last = tfds.builder("sim", data_dir=folder).as_dataset(split="train[1:]")
assert [int(each["episode_metadata"]["episode_index"]) for each in last] == [1]
print("The simulated takes load by name.")
