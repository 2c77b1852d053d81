"""`rigd_tap` in processes of its own, heard by the real tap."""

import ast
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import rigd_tap
from rigd_drivers.samples import TWO_PUBLISHERS
from rigd_drivers.streams import Gripper
from tests.tap.rig import (
    INTEGRATIONS,
    PATIENCE_S,
    STEADY_PUBLISHER,
    free_tcp_endpoint,
    listening,
    publishing,
)

PAIR = """
    import os, sys, time, rigd_tap
    pair = rigd_tap.Signal("pair", names=["a", "b"], units="m")
"""
STAY = """
    time.sleep(600)
"""


def test_a_description_and_samples_arrive_whole(tap, endpoint):
    script = """
        import time, pathlib, numpy as np, rigd_tap
        state = rigd_tap.Joints(
            "left_state", role="state", arm="left", names=["肘", "grip"], units=["rad", "m"],
            rate_hz=100, grippers={"grip": {"open": np.float32(0.5), "closed": 0}},
            limits={"肘": np.array([-1, 1])}, hardware={"model": "Koch", "serial": "7"},
            loop={"clamp": float("inf"), "script": pathlib.Path("run.py")},
        )
        now_ns = time.monotonic_ns()
        state.publish(
            [0.1, now_ns], velocity=[3, 4], effort=[5, 6], device_ns=np.int64(77),
            before_ns=now_ns - 3000, after_ns=now_ns - 1000,
        )
        time.sleep(600)
    """
    with publishing(endpoint, script):
        tap.until(tap.readings)
    stream, reading = tap.items
    assert (stream.name, stream.kind, stream.role) == ("left_state", "joints", "state")
    assert (stream.names, stream.units, stream.rate_hz) == (("肘", "grip"), ("rad", "m"), 100)
    assert stream.grippers == {"grip": Gripper(open=0.5, closed=0)}
    assert stream.limits == {"肘": (-1, 1)}
    assert stream.loop == {"clamp": "Infinity", "script": "run.py"}
    assert (stream.hardware.model, stream.clock_source) == ("Koch", "driver")
    first, now_ns = reading.values
    assert (first, *reading.velocity, *reading.effort) == (0.1, 3, 4, 5, 6)
    stamp = reading.stamp
    assert (stamp.seq, stamp.device_ns, stamp.station_error_ns) == (0, 77, 0)
    assert (now_ns - stamp.request_ns, now_ns - stamp.station_ns) == (3000, 2000)


def test_values_may_come_in_any_usual_container(tap, endpoint):
    script = """
    import array, decimal, numpy as np
    for values in (
        (1, 2), np.array([1, 2], np.float32), np.array([[1], [2]]), [np.int8(1), np.array(2.0)],
        {"b": 2, "other": 9, "a": 1}, array.array("d", [1, 2]), iter([True, 2]), range(1, 3),
        {"x": 1, "y": decimal.Decimal(2)}.values(), [float("nan"), float("inf")],
    ):
        pair.publish(values)
    """
    with publishing(endpoint, PAIR + script + STAY):
        tap.until(lambda: len(tap.readings()) == 10)
    rows = [reading.values for reading in tap.readings()]
    np.testing.assert_array_equal(rows, [[1, 2]] * 9 + [[np.nan, np.inf]])


def test_bad_values_never_raise_and_leave_a_gap_and_one_warning(tap, endpoint):
    script = """
    import itertools
    class Hostile:
        def tolist(self): raise RuntimeError("device lost")
    endless = []
    endless.append(endless)
    for values in (
        [1], None, "12", b"12", {1, 2}, [1, None], [1, 2j], {"a": 1}, Hostile(), endless,
        itertools.count(), [1, 10**400],
    ):
        pair.publish(values)
    pair.publish([1, 2], velocity=[1])
    pair.publish([1, 2], before_ns=time.time_ns())
    pair.publish([1, 2], before_ns=time.monotonic())
    pair.publish([1, 2], device_ns=2**70)
    pair.publish([3, 4])
    """
    with publishing(endpoint, PAIR + script + STAY, stderr=subprocess.PIPE) as process:
        tap.until(lambda: tap.readings() and tap.troubles())
        process.kill()
        log = process.stderr.read()
    assert [(r.stamp.seq, *r.values) for r in tap.readings()] == [(16, 3, 4)]
    assert log.count("\n") == 1
    assert "'pair' are dropped" in log
    assert "expected 2 values" in log
    assert "expected 2 values" in tap.troubles("publisher_problem")[0].message


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ({"name": "Left State"}, "start with a letter"),
        ({"arm": "left\n"}, "start with a letter"),
        ({"role": "follower"}, "leader, command, state"),
        ({"names": "elbow"}, "must be a list"),
        ({"units": ["rad"]}, "one for each"),
    ],
)
def test_a_mistake_in_the_description_raises_before_the_loop(change, fix):
    fine = {"name": "s", "role": "state", "arm": "left", "names": ["a", "b"], "units": "rad"}
    with pytest.raises(ValueError, match=fix):
        rigd_tap.Joints(**fine | change)


@pytest.mark.parametrize("daemon", ["absent", "stalled", "nonsense"])
def test_the_loop_runs_and_exits_whatever_the_daemon_does(endpoint, daemon):
    script = """
    for step in range(30_000):
        pair.publish([step, 0])
    print("finished")
    """
    target = "carrier://pigeon" if daemon == "nonsense" else endpoint
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        listening(endpoint if daemon == "stalled" else endpoint + "2"),
        publishing(target, PAIR + script, **pipes) as process,
    ):
        out, log = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, out) == (0, "finished\n")
    assert "Traceback" not in log
    assert ("carrier://pigeon" in log) == (daemon == "nonsense")


def test_samples_published_just_before_exit_arrive(tap, endpoint):
    script = """
    rigd_tap._EXIT_WAIT_MS = 30_000  # This machine may be busy.
    for step in range(500):
        pair.publish([step, 0])
    """
    with publishing(endpoint, PAIR + script):
        tap.until(lambda: len(tap.readings()) == 500)
    assert [reading.stamp.seq for reading in tap.readings()] == list(range(500))


def test_a_forked_child_publishes_as_a_new_run(tap, endpoint):
    script = """
    pair.publish([1, 0])
    sys.stdin.readline()
    if os.fork() == 0:
        pair.publish([2, 0])
        sys.stdin.readline()
        sys.exit(0)
    sys.exit(os.wait()[1] != 0)
    """
    with publishing(endpoint, PAIR + script, stdin=subprocess.PIPE) as process:
        for count in (1, 2):
            tap.until(lambda count=count: len(tap.readings()) == count)
            print(file=process.stdin, flush=True)
        assert process.wait(PATIENCE_S) == 0
    assert [(r.stamp.seq, r.values[0]) for r in tap.readings()] == [(0, 1), (0, 2)]
    assert len(tap.descriptions()) == 2
    assert not tap.troubles()


def test_a_restarted_publisher_is_described_again_and_is_no_rival(tap, endpoint):
    for starts in (1, 2):
        with publishing(endpoint):
            tap.until(lambda starts=starts: len(tap.descriptions()) == starts)
    assert not tap.troubles()


def test_a_restarted_daemon_hears_the_same_run(endpoint):
    seqs = []
    with publishing(endpoint):
        for _ in range(2):
            with listening(endpoint) as tap:
                tap.until(lambda tap=tap: len(tap.readings()) > 5)
            assert tap.items[0].name == "arm_state"
            seqs += [reading.stamp.seq for reading in tap.readings()]
    assert seqs == sorted(set(seqs))


def test_two_publishers_are_named_and_the_stream_returns_when_one_goes(tap, endpoint):
    with publishing(endpoint) as first:
        tap.until(tap.readings)
        with publishing(endpoint) as second:
            tap.until(lambda: tap.troubles(TWO_PUBLISHERS))
        message = tap.troubles(TWO_PUBLISHERS)[0].message
        assert f"process {first.pid} " in message
        assert f"process {second.pid} " in message
        tap.items.clear()
        tap.until(tap.readings)
    assert tap.descriptions("arm_state")


def test_a_publisher_on_another_clock_is_mapped_within_the_stated_error(endpoint):
    script = """
        import time
        station_ns = time.monotonic_ns
        time.monotonic_ns = lambda: int(station_ns() * 1.0002) + 10**15
        import rigd_tap
        rigd_tap._clock_name = lambda: "another machine"
        truth = rigd_tap.Signal("truth", names=["station_ns"], units="ns")
        while True:
            now_ns = station_ns()
            truth.publish(now_ns, after_ns=int(now_ns * 1.0002) + 10**15)
            time.sleep(0.005)
    """
    remote = free_tcp_endpoint()
    with listening(endpoint, remote=remote) as tap, publishing(remote, script):
        tap.until(lambda: len(tap.readings()) > 150)
    for reading in tap.readings():
        assert abs(reading.stamp.station_ns - reading.values[0]) <= reading.stamp.station_error_ns
    assert np.all(np.diff([reading.stamp.station_ns for reading in tap.readings()]) > 0)


def test_silence_is_not_a_fault(tap, endpoint):
    assert tap.device.read(0.01) == []
    with publishing(endpoint, STEADY_PUBLISHER) as process:
        tap.until(tap.readings)
        os.kill(process.pid, signal.SIGSTOP)
        tap.until(lambda: not tap.device.read(0.2))
        resumed_ns = time.monotonic_ns()
        os.kill(process.pid, signal.SIGCONT)
        tap.until(lambda: tap.readings()[-1].stamp.station_ns > resumed_ns)


def test_the_file_is_python_3_8_and_needs_only_two_packages():
    tree = ast.parse((INTEGRATIONS / "rigd_tap.py").read_text(), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {(getattr(i, "module", None) or i.names[0].name).split(".")[0] for i in imports}
    assert modules - sys.stdlib_module_names == {"msgpack", "zmq"}
