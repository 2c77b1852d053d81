"""Usage: FOLDER FORMAT. Exports the scenario to FOLDER/known, and simulated takes to FOLDER/sim."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from lanes.export import scenario

from tests.episode.takes import record
from tests.export import crafted

folder, format_name = Path(sys.argv[1]), sys.argv[2]


def export(store, out, *options):
    arguments = [folder / store, folder / out, "--format", format_name, *options]
    subprocess.run([sys.executable, "-m", "rigd", "export", *arguments], check=True)


for episode in scenario.EPISODES:
    rows = scenario.SUBTASK_ROWS
    text = crafted.segment("subtask", rows.start / 30, rows.stop / 30, scenario.SUBTASK)
    top_s = np.delete(scenario.TOP_S, [scenario.LOST] if episode.loses_a_frame else [])
    crafted.craft(
        folder / "store",
        crafted.camera("top", top_s),
        crafted.depth("wrist", crafted.frame_times("wrist", scenario.SECONDS)),
        duration_s=scenario.SECONDS,
        seed=episode.seed,
        task=episode.task,
        segments=[text] if episode.has_text else [],
        paraphrases=[scenario.PARAPHRASE] if episode.has_text else [],
    )
    if episode in scenario.EPISODES[-2:]:
        export("store", "known", "--depth", "--append")

for seed in range(2):
    record(folder / "simulated", seconds=4, seed=seed)
export("simulated", "sim")
