"""Input past a limit gets a quick, clear refusal, under a cap on memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from tests.limits.cases import CASES

LONGEST_REFUSAL = 5000


def test_each_is_refused_with_its_cause(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.limits.cases", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MALLOC_ARENA_MAX": "1", "OMP_NUM_THREADS": "1"},
    )
    results = dict(map(json.loads, printed.splitlines()))
    wrong = {
        name: results[name]
        for name, (_, says) in CASES.items()
        if says not in (refusal := results[name].get("refusal", ""))
        or len(refusal) > LONGEST_REFUSAL
    }
    assert not wrong


def test_a_small_file_of_a_huge_picture_is_not_decoded(tmp_path):
    (tmp_path / "top").mkdir()
    cv2.imwrite(tmp_path / "top/0.png", np.zeros((8200, 8200), np.uint8))
    solve = ["calib", "solve", tmp_path, "--board", "7x5:35:26:4X4_50", "--out", tmp_path / "c"]
    run = subprocess.run([sys.executable, "-m", "rigd", *solve], capture_output=True, text=True)
    assert (run.returncode, "too many pixels" in run.stderr) == (2, True), run.stderr
