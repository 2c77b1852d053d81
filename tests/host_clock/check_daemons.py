"""Real chronyd and ptp4l, in namespaces in which the kernel lets neither adjust the clock."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from rigd_drivers import host_clock
from rigd_drivers.host_clock import HostClock, read_host_clock
from tests.cameras.offline import require_offline

require_offline()
# Left free-running, ptp4l calls itself a follower only when its role is fixed.
PTP = """[global]
time_stamping software
network_transport L2
free_running 1
freq_est_interval 0
BMCA noop
logSyncInterval -3
logMinDelayReqInterval -3
logAnnounceInterval -1
{role}
"""


@contextmanager
def running(*command):
    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline_s = time.monotonic() + 120
    while not condition(clock := read_host_clock()):
        assert time.monotonic() < deadline_s, clock
        time.sleep(0.2)
    return clock


def chronyd(folder, *lines):
    Path("/run/chrony").mkdir(mode=0o700, exist_ok=True)
    config = folder / "chrony.conf"
    config.write_text("\n".join([*lines, "cmdport 0", f"pidfile {folder}/pid", ""]))
    return running("chronyd", "-x", "-d", "-u", "root", "-f", config)


def test_nothing_running():
    clock = read_host_clock()
    assert (clock.chrony, clock.ptp, clock.ptp_locked) == (None, None, False)


def test_chrony_with_no_source_is_not_synchronised(tmp_path):
    with chronyd(tmp_path):
        assert not wait_for(lambda clock: clock.chrony).chrony.synchronised


def test_chrony_with_a_reference(tmp_path):
    with chronyd(tmp_path, "local stratum 7"):
        chrony = wait_for(lambda clock: clock.chrony and clock.chrony.synchronised).chrony
    assert chrony.stratum == 7
    assert chrony.error_bound_ms < 1


def test_ptp_locks_and_notices_a_silent_master(tmp_path, monkeypatch):
    monkeypatch.setattr(host_clock, "PTP_CONFIGS", ())
    for command in (
        "add name m address 02:00:00:00:00:0a type veth peer name f",
        "set dev m up",
        "set dev f up",
    ):
        subprocess.run(["ip", "link", *command.split()], check=True)
    (tmp_path / "master.conf").write_text(PTP.format(role="masterOnly 1"))
    (tmp_path / "follower.conf").write_text(PTP.format(role="slaveOnly 1"))

    # The master has a /run of its own, so that only the follower's sockets can be found.
    master_command = f"mount -t tmpfs none /run && exec ptp4l -q -i m -f {tmp_path}/master.conf"
    with running("ptp4l", "-q", "-i", "f", "-f", tmp_path / "follower.conf"):
        assert not wait_for(lambda clock: clock.ptp).ptp_locked
        with running("unshare", "--mount", "sh", "-c", master_command) as master:
            locked = wait_for(lambda clock: clock.ptp_locked)
            assert locked.ptp.grandmaster == "020000.fffe.00000a"
            assert HostClock.model_validate_json(locked.model_dump_json()) == locked

            master.send_signal(signal.SIGSTOP)
            monkeypatch.setattr(host_clock, "PTP_SYNC_WAIT_S", 0.5)
            wait_for(lambda clock: clock.ptp and "no sync messages" in (clock.ptp_problem or ""))
