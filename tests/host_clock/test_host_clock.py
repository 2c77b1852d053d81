import os
import shutil
from pathlib import Path

import pytest

from rigd_drivers.host_clock import HostClock, Ptp, parse_pmc, parse_tracking
from tests.cameras.offline import run_offline


def test_against_real_daemons(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not all(map(shutil.which, ("chronyd", "ptp4l", "ip"))):
        pytest.skip("needs chrony, linuxptp and iproute2")
    run_offline(Path(__file__).with_name("check_daemons.py"), tmp_path)


def test_the_error_bound_is_the_one_that_chrony_documents():
    chrony = parse_tracking(
        "CB00710F,203.0.113.15,3,1485510557.0,-0.002,-0.1,0.3,3.2,0.0,0.1,0.014,0.001,64.2,Normal"
    )
    assert (chrony.synchronised, chrony.source, chrony.offset_ms) == (True, "203.0.113.15", -2)
    assert chrony.error_bound_ms == pytest.approx(2 + 1 + 14 / 2)


@pytest.mark.parametrize(
    "text", ["", "506 Cannot talk to daemon", "a," * 13, "1,2,3,4" + ",nan" * 10]
)
def test_other_output_is_no_answer(text):
    assert parse_tracking(text) is None


def test_the_port_that_follows_speaks_for_a_boundary_clock():
    assert parse_pmc("\t\tportState SLAVE\n\t\tportState MASTER\n")["portState"] == "SLAVE"


@pytest.mark.parametrize(
    ("state", "offset_ns", "locked"),
    [("SLAVE", -900, True), ("SLAVE", -3_000_000, False), ("MASTER", 0, False)],
)
def test_only_a_close_follower_is_locked(state, offset_ns, locked):
    ptp = Ptp(
        port_state=state, grandmaster="g", offset_ns=offset_ns, path_delay_ns=1, receiving=True
    )
    assert HostClock(ptp=ptp).model_dump()["ptp_locked"] is locked
