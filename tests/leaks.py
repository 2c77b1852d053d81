"""A pytest plugin that fails the test which leaves a file, a socket or a process behind.

What is dropped unclosed warns at once, and that warning is an error. The rest shows among this
process's descriptors and children. Garbage is collected only when those have grown, because a
collection after every test would take minutes.
"""

import gc
import time
import warnings
from contextlib import suppress
from multiprocessing import resource_tracker
from pathlib import Path

import pytest
import zmq

GRACE_S = 2  # A server's thread closes its end a moment after the client.


def held():
    """The descriptors and the child processes that this process has now."""
    found = set()
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            found.add(f"{descriptor.readlink()} as descriptor {descriptor.name}")
    for children in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            found.update(f"process {pid}" for pid in children.read_text().split())
    return found


def _watches_devices(name):
    """A camera's SDK keeps a netlink socket while any of its objects lives, and has no `close`."""
    sockets = Path("/proc/net/netlink").read_text().splitlines()[1:]
    return any(name.startswith(f"socket:[{line.split()[-1]}]") for line in sockets)


class Leaks:
    def __init__(self):
        self._known = set()
        self._of_fixtures = {}  # Those that serve several tests, each with what it holds.

    def pytest_collection_finish(self):
        # These two start at their first use, and last as long as the process.
        resource_tracker.ensure_running()
        zmq.Context.instance().socket(zmq.PAIR).close()
        self._known = held()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        if fixturedef.scope == "function":
            return (yield)
        before = held()
        try:
            return (yield)
        finally:
            self._of_fixtures[fixturedef] = held() - before

    def pytest_fixture_post_finalizer(self, fixturedef):
        self._of_fixtures.pop(fixturedef, None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item):
        try:
            yield
        finally:
            leaks = self._leaks_of(item)
        if leaks:
            pytest.fail("\n  ".join(["This test, or a fixture, left open:", *leaks]), pytrace=False)

    def _leaks_of(self, test):
        if not self._unexplained():
            return []
        with warnings.catch_warnings(record=True) as unclosed:
            warnings.simplefilter("always", ResourceWarning)
            gc.collect()
        # A server's fixture keeps its client's connections, and a server that was started again.
        pooled = {each for each in self._unexplained() if each.startswith(("socket:", "process"))}
        for fixture, own in self._of_fixtures.items():
            if own and fixture.argname in test.fixturenames:
                own |= pooled
        deadline_s = time.monotonic() + GRACE_S
        while (left := self._unexplained()) and time.monotonic() < deadline_s:
            time.sleep(0.01)
        self._known |= left
        return [str(warning.message) for warning in unclosed] + sorted(left)

    def _unexplained(self):
        now = held()
        self._known &= now
        new = now.difference(self._known, *self._of_fixtures.values())
        return {each for each in new if not _watches_devices(each)}


def pytest_configure(config):
    if any("lanes" in Path(argument).parts for argument in config.args):
        return  # Each lane is one scenario, on services that outlive its tests.
    config.addinivalue_line("filterwarnings", "error::ResourceWarning")
    config.addinivalue_line("filterwarnings", "error::pytest.PytestUnraisableExceptionWarning")
    config.pluginmanager.register(Leaks())
