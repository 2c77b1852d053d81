"""Stores of many real episodes, made cheaply, and commands run on them."""

import io
import json
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from unittest import mock

import h5py
import numpy as np
import tomli_w
from typer.main import get_command

from rigd.cli.main import main, new_app
from rigd.episode.ids import new_id
from rigd.episode.layout import seal
from rigd.store.opening import open_catalog
from rigd.store.store import Store
from tests.episode.takes import LENIENT

MORNING = datetime(2026, 3, 2, 9, tzinfo=UTC)
# At idle priority, an offload would get nowhere on a machine that other tests keep busy.
NOT_IDLE = "import os; del os.SCHED_IDLE; from rigd.cli.main import main; main()"


class Shelf:
    """A station's store. Its episodes are copies of real ones, with other metadata."""

    def __init__(self, root, originals):
        self.root, self.config, self._originals = root, root / "station.toml", originals
        self._count = 0
        root.mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, **tables):
        self.config.write_text(tomli_w.dumps({"gates": LENIENT} | tables))

    def add(self, kind="saved", at=None, megabytes=0, **meta):
        self._count += 1
        at = at or MORNING + timedelta(minutes=self._count)
        episode_id = new_id(at)
        path = Store(self.root).path_of(episode_id, saved=kind == "saved")
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self._originals[kind], path)
        with h5py.File(path, "r+") as file:
            recorded = json.loads(file["meta"][()])
            del file["meta"]
            changed = {"id": episode_id, "started_at": at.isoformat(), **meta}
            file["meta"] = json.dumps(recorded | changed)
            if megabytes:
                file["padding"] = np.frombuffer(
                    np.random.default_rng(0).bytes(megabytes << 20), "B"
                )
        seal(path)
        return path

    def rigd(self, *arguments, **options):
        return rigd(*arguments, "--config", self.config, **options)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def ids(self):
        return [row["id"] for row in self.json]


@cache
def _built_once(*command):
    """Building the options takes longer than most commands' work."""
    return get_command(new_app(*command))


def rigd(*arguments, typed=""):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.multiple(sys, argv=["rigd", *map(str, arguments)], stdin=io.StringIO(typed)),
        mock.patch("rigd.cli.main.new_app", _built_once),
        mock.patch("os.sched_setscheduler"),  # It would hold for all later tests.
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            return Run(end.code, out.getvalue(), err.getvalue())


def ids_of(*paths):
    return [path.stem for path in paths]


def usable(address):
    return [each.id for each in open_catalog(str(address)).for_training().episodes]


def damage(path, at=-100):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)
