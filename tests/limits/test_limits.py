"""Input past a limit gets a quick, clear refusal, under a cap on memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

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
