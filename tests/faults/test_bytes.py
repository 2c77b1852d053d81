"""Any byte of an episode, changed or cut off, is found."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from rigd.episode.reader import problem_with
from rigd.store.filing import file_take
from rigd.store.store import Store
from tests.faults.size import IS_LONG


@pytest.fixture
def path(journalled, tmp_path):
    store = Store(shutil.copytree(journalled, tmp_path / "store"))
    return file_take(store, store.unfinished()[0])


def test_every_changed_byte_and_every_cut_is_found(path):
    data, dice = path.read_bytes(), random.Random(1)
    some = {*range(520), len(data) - 1, *dice.sample(range(len(data)), 200)}
    places = range(len(data)) if IS_LONG else sorted(some)
    with path.open("r+b", buffering=0) as file:
        for at in places:
            os.pwrite(file.fileno(), bytes([data[at] ^ 1 << dice.randrange(8)]), at)
            assert "checksum" in problem_with(path), at
            os.pwrite(file.fileno(), data[at : at + 1], at)
        assert problem_with(path) is None
        for size in (len(data) + 1, *reversed(places)):
            file.truncate(size)
            assert "checksum" in problem_with(path), size
    print(f"\n{len(places)} of {len(data)} bytes changed, and as many cuts: all found.")


def test_the_command_names_the_damaged_files_and_no_other(path):
    data = path.read_bytes()
    damaged = {"changed": data[:-1] + bytes([data[-1] ^ 1]), "cut": data[:-1], "empty": b""}
    for name, content in damaged.items():
        path.with_stem(name).write_bytes(content)
    command = [sys.executable, "-m", "rigd", "verify", path.parents[2], "--json"]
    run = subprocess.run(command, capture_output=True)
    named = [each["path"] for each in json.loads(run.stdout)["damaged"]]
    assert (run.returncode, named) == (1, [str(path.with_stem(name)) for name in damaged])
