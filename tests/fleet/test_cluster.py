"""A real Dask scheduler and workers, on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from rigd.audit.plugins import first_checksum
from rigd.episode.meta import Labels
from rigd.errors import RigdError
from rigd.jobs import runner
from rigd.store.filters import moment
from rigd.store.store import Store
from tests.audit.test_plugins import READER_AND_GATE, write_csv
from tests.daemon.station import eventually
from tests.export.test_corrections import correct
from tests.fleet.servers import LOOPBACK, free_ports
from tests.fleet.stores import rigd

distributed = pytest.importorskip("distributed")


@contextmanager
def process(program, *options):
    command = [
        sys.executable,
        "-m",
        "dask",
        program,
        "--host",
        LOOPBACK,
        "--no-dashboard",
        *options,
    ]
    command += ["--dashboard-address", f"{LOOPBACK}:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as started:
        try:
            yield started
        finally:
            started.kill()


@pytest.fixture
def cluster(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    (port,) = free_ports(1)
    address = f"tcp://{LOOPBACK}:{port}"
    with ExitStack() as stack:
        stack.enter_context(process("scheduler", "--port", str(port)))
        for _ in range(2):
            stack.enter_context(process("worker", address, "--no-nanny", "--nthreads", "1"))
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2)
        yield client


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_cluster_that_loses_a_worker_gives_the_same_results(shelf, bucket, cluster, tmp_path):
    paths = [shelf.add(task=f"task {number}") for number in range(4)]
    Store(shelf.root).add_labels(paths[0].stem, Labels(task="lift it"), by="lead")
    correct(shelf.root, paths[1], 41, "top")
    shelf.rigd("offload", bucket.address)
    address, pids = cluster.scheduler.address, cluster.run(os.getpid)

    def kill_a_busy_worker():
        busy = eventually(lambda: [worker for worker, jobs in cluster.processing().items() if jobs])
        os.kill(pids[busy[0]], signal.SIGKILL)

    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    spread = rigd("export", bucket.address, tmp_path / "a" / "set", "--cluster", address)
    killer.join()
    assert spread.status == 0 and len(cluster.nthreads()) == 1, spread.err
    assert rigd("export", shelf.root, tmp_path / "b" / "set").status == 0
    there, here = files_in(tmp_path / "a"), files_in(tmp_path / "b")
    assert there.keys() == here.keys() and len(here) > 5
    assert json.loads(there["set/provenance/export.json"])["corrections"][0]["episodes"] == 1
    assert [name for name in here if here[name] != there[name]] == []

    (plugin := tmp_path / "mine.py").write_text(READER_AND_GATE)
    spread = rigd("audit", bucket.address, "--json", "--cluster", address, "--plugin", plugin)
    first = json.loads(spread.out)["episodes"][0]
    assert first["task"] == "lift it" and "says_no" in [g["name"] for g in first["gates"]]
    assert spread.out == rigd("audit", shelf.root, "--json", "--jobs", 1, "--plugin", plugin).out

    foreign = write_csv(tmp_path / "csv", "first")
    spread = rigd("audit", foreign, "--cluster", address, "--plugin", plugin)
    assert "`says_no` refuses 1 of 1 episode" in spread.out, spread.err

    plugin.write_text(READER_AND_GATE + "# The worker has loaded another version.")
    first_checksum.cache_clear()  # As in a new command.
    stale = rigd("audit", shelf.root, "--cluster", address, "--plugin", plugin)
    assert stale.status == 2 and f"lacks the file {plugin}" in stale.err

    with runner(cluster=address) as run, pytest.raises(RigdError, match="not a time"):
        list(run(partial(moment, option="--since"), ["never"]))


def test_no_scheduler(shelf):
    """In a process of its own, since a Dask client that never connected keeps its event loop."""
    shelf.add()
    impatient = "import rigd.jobs as c; c.CONNECT_S = 0.2; import rigd.cli.main as m; m.main()"
    for address in (f"tcp://{LOOPBACK}:{free_ports(1)[0]}", "what://"):
        command = [sys.executable, "-c", impatient, "export", shelf.root, shelf.root.parent / "out"]
        run = subprocess.run([*command, "--cluster", address], capture_output=True, text=True)
        assert run.returncode == 2 and "No Dask scheduler" in run.stderr
