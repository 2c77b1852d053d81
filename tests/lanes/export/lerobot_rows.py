"""Checks every row of the scenario in whichever LeRobot is installed."""

import numpy as np
from lanes.export import scenario


def check_rows(dataset, depth_key, depth_to_mm):
    assert len(dataset) == len(scenario.ROWS)
    for index, (number, episode, row) in enumerate(scenario.ROWS):
        item = dataset[index]
        assert (item["index"], item["episode_index"], item["frame_index"]) == (index, number, row)
        assert item["capture.repeat.top"] == (episode.loses_a_frame and row == scenario.LOST)
        episode.check(
            row,
            task=item["task"],
            state=item["observation.state"].numpy(),
            action=item["action"].numpy(),
            top=item["observation.images.top"].permute(1, 2, 0).numpy() * 255,
            wrist=item["observation.images.wrist"].permute(1, 2, 0).numpy() * 255,
            depth_mm=item[depth_key].numpy() * depth_to_mm,
        )
    actions = np.stack(list(dataset.hf_dataset["action"]))
    for key, expected in {"mean": actions.mean(0), "std": actions.std(0)}.items():
        np.testing.assert_allclose(dataset.meta.stats["action"][key], expected, atol=1e-5)
    return len(dataset)
