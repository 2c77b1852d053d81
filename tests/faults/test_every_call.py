"""A kill, or a failing disk, at every write, sync and rename."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults import shim


@shim.needs_compiler
@pytest.mark.parametrize("phase", ["recording", "filing", "recovery", "failing"])
def test_nothing_is_lost_or_half_made(tmp_path, phase):
    store = tmp_path / "store"
    _, environment = shim.build(tmp_path / "shim", store)
    command = [sys.executable, "-m", "tests.faults.sweep", store, phase]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True)
