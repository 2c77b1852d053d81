"""A servo dies in the user's own loop, under the real daemon."""

import threading
import time

import numpy as np

import rigd_tap
from tests.daemon.station import QUICK, running
from tests.tap.rig import private_endpoint

NAMES = ["base", "shoulder", "elbow"]


def teleoperate(endpoint, dies, done):
    joints = {"arm": "arm", "names": NAMES, "units": "rad", "endpoint": endpoint}
    state = rigd_tap.Joints("arm_state", role="state", **joints)
    command = rigd_tap.Joints("arm_command", role="command", **joints)
    reached = np.zeros(3)
    while not done.wait(0.02):
        now_ns = time.monotonic_ns()
        asked, due = 0.5 * np.sin(np.outer([now_ns / 1e9, now_ns / 1e9 - 0.08], [1.1, 1.7, 2.3]))
        reached = np.where([False, dies.is_set(), False], reached, due)
        state.publish(reached, before_ns=now_ns, after_ns=now_ns)
        command.publish(asked, before_ns=now_ns, after_ns=now_ns)


def test_the_operator_hears_of_it_in_the_take_and_the_take_is_refused(tmp_path):
    dies, done = threading.Event(), threading.Event()
    gates = {gate: table for gate, table in QUICK["gates"].items() if gate != "dead_joint"}
    with private_endpoint() as endpoint:
        tap = {"endpoint": endpoint, "required": ["arm_state", "arm_command"]}
        loop = threading.Thread(target=teleoperate, args=(endpoint, dies, done))
        with running(tmp_path, arms={}, tap=tap, gates=gates) as daemon:
            loop.start()
            try:
                daemon.until(lambda status: {*tap["required"]} <= {*status["streams"]})
                daemon.begin_shift()
                take_id = daemon.start()
                dies.set()
                told = daemon.until(lambda status: status["take"]["lost"])["take"]["lost"]
                daemon.request("stop", outcome="success")
                verdict = daemon.verdict(take_id)
            finally:
                done.set()
                loop.join()
    assert told.startswith("Joint shoulder of the arm_state stream stands still")
    assert not verdict["saved"] and "Joint shoulder" in str(verdict)
