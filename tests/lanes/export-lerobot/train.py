"""Usage: DATASET... Trains a small ACT for a few steps on each, in LeRobot's own environment."""

import sys
from pathlib import Path

import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.utils.collate import lerobot_collate_fn

STEPS, BATCH, CHUNK = 3, 2, 10
SMALL = {"dim_model": 64, "dim_feedforward": 128, "n_encoder_layers": 1, "n_vae_encoder_layers": 1}

torch.manual_seed(0)
for root in map(Path, sys.argv[1:]):
    chunk = {"action": [step / 30 for step in range(CHUNK)]}
    dataset = LeRobotDataset(f"rigd/{root.name}", root=root, delta_timestamps=chunk)
    config = ACTConfig(
        device="cpu",
        pretrained_backbone_weights=None,
        chunk_size=CHUNK,
        n_action_steps=CHUNK,
        **SMALL,
    )
    policy = make_policy(config, ds_meta=dataset.meta).train()
    assert set(config.input_features) == {"observation.state", *dataset.meta.camera_keys}
    normalise, _ = make_pre_post_processors(config, dataset_stats=dataset.meta.stats)
    optimiser = torch.optim.AdamW(policy.parameters(), 1e-4)
    loader = torch.utils.data.DataLoader(dataset, BATCH, True, collate_fn=lerobot_collate_fn)
    losses = []
    for _, batch in zip(range(STEPS), loader, strict=False):
        loss, _ = policy.forward(normalise(batch))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(round(loss.item(), 2))
    assert len(losses) == STEPS and torch.tensor(losses).isfinite().all()
    print(f"ACT on {root.name}: losses {losses}", flush=True)
