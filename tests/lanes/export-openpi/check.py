"""Loads rigd/aloha and rigd/so101 as openpi does, up to its tokenizer, which is a download."""

import dataclasses

import compute_norm_stats
import numpy as np
from export import truth
from lanes.export import robots
from openpi import transforms
from openpi.models.pi0_config import Pi0Config
from openpi.policies.aloha_policy import AlohaInputs
from openpi.shared.normalize import RunningStats
from openpi.training import data_loader
from openpi.training.config import DataConfig

MODEL, BATCH = Pi0Config(), 8
ALOHA_CLOSED_RAD, ALOHA_OPEN_RAD = -0.6213, 1.4910
PI_CLOSED_RAD, PI_OPEN_RAD = 0.5476, 1.6296
REPACKED = {
    "images": {"cam_high": "observation.images.front", "cam_low": "observation.images.wrist"},
    "state": "observation.state",
    "actions": "action",
    "prompt": "prompt",
}


def config_of(robot):
    return DataConfig(f"rigd/{robot}", action_sequence_keys=("action",), prompt_from_task=True)


def items(config):
    dataset = data_loader.create_torch_dataset(config, MODEL.action_horizon, MODEL)
    return (dataset[index] for index in range(len(dataset)))


errors_s = []
for item in items(config_of("so101")):
    assert item["action"].shape == (MODEL.action_horizon, 6)
    pictures = {
        n: item[f"observation.images.{n}"].permute(1, 2, 0) * 255 for n in ("front", "wrist")
    }
    errors_s.append(
        robots.check(
            int(item["episode_index"]),
            task=item["prompt"],
            state=robots.so101_shares(item["observation.state"]),
            action=robots.so101_shares(item["action"][0]),
            pictures=pictures,
        )
    )
robots.report("openpi, an SO-101", errors_s)

aloha = dataclasses.replace(
    config_of("aloha"),
    repack_transforms=transforms.Group([transforms.RepackTransform(REPACKED)]),
    data_transforms=transforms.Group([AlohaInputs(adapt_to_pi=True)]),
)
loader, batches = compute_norm_stats.create_torch_dataloader(
    aloha, MODEL.action_horizon, BATCH, MODEL, num_workers=0
)
statistics = RunningStats()
for batch in loader:
    state = np.asarray(batch["state"])
    statistics.update(state)
    # openpi turns the fingers' travel back into the servo's angle, which must be the recorded one.
    share = truth.shares("state", truth.time_of(state[:, 0] / 2 + 0.5), 7)[:, -1]
    recorded_rad = ALOHA_CLOSED_RAD + share * (ALOHA_OPEN_RAD - ALOHA_CLOSED_RAD)
    found_rad = PI_CLOSED_RAD + state[:, 6] * (PI_OPEN_RAD - PI_CLOSED_RAD)
    np.testing.assert_allclose(found_rad, recorded_rad, atol=1e-3)
assert batches == sum(robots.ROWS) // BATCH
assert (statistics.get_statistics().std > 0).all()
print(f"openpi, an ALOHA: {batches} batches give statistics, and the grippers' true angles.")
