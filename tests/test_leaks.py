import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

LEAKY = """
import gc, os, socket, subprocess, pytest, zmq
from tests import leaks

leaks.GRACE_S = 0.05
gc.disable()
kept = []

@pytest.fixture(scope="module")
def server():
    pool = [socket.socket()]
    yield pool
    for each in pool:
        each.close()

@pytest.fixture(scope="class")
def careless():
    kept.append(socket.socket())

def test_leaks_a_dropped_file():
    open(__file__)

def test_leaks_a_socket_in_a_cycle(server):
    cycle = [socket.socket()]
    cycle.append(cycle)

def test_collects_garbage():
    gc.collect()

def test_leaks_a_kept_socket():
    kept.append(socket.socket())

def test_leaks_a_descriptor(server):
    os.open(__file__, os.O_RDONLY)

def test_leaks_a_process():
    kept.append(subprocess.Popen(["true"]))

def test_leaks_a_context():
    kept.append(zmq.Context())

def test_adds_to_a_pool(server):
    server.append(socket.socket())

class TestFixture:
    def test_uses_it(self, careless):
        pass

    def test_leaks_through_a_fixture(self, careless):
        pass

def test_closes_all():
    with socket.socket(), open(__file__), zmq.Context() as context, context.socket(zmq.PUB):
        subprocess.run(["true"])
"""


def test_a_leak_fails_the_test_that_caused_it_and_no_other(tmp_path):
    (tmp_path / "test_leaky.py").write_text(LEAKY)
    options = ["-p", "tests.leaks", "--disable-plugin-autoload", f"--junitxml={tmp_path}/out.xml"]
    command = [sys.executable, "-m", "pytest", *options, tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    cases = list(ElementTree.parse(tmp_path / "out.xml").iter("testcase"))
    failed = {case.get("name") for case in cases if len(case)}
    assert failed == {case.get("name") for case in cases if "leaks" in case.get("name")}
    assert len(failed) == 7
