"""A kill, or a failing disk, at every write, sync and rename."""

import subprocess
import sys
from pathlib import Path

from tests.faults import shim


@shim.needs_compiler
def test_nothing_is_lost_or_half_made(tmp_path):
    store = tmp_path / "store"
    _, environment = shim.build(tmp_path / "shim", store)
    command = [sys.executable, "-m", "tests.faults.sweep", store]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True)
