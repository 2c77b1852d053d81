"""A user's gates in a running daemon."""

import os
import signal

from tests.daemon.station import QUICK, eventually, running
from tests.gates.plugin_files import gate, write


def test_a_shift_goes_on_whatever_a_gate_does(tmp_path):
    file = write(tmp_path / "mine.py", "import os\nos._exit(9)")
    gates = QUICK["gates"] | {"tidy": {"limit": 3}}
    with running(tmp_path, plugins=["mine.py"], gates=gates) as daemon:
        daemon.until(lambda status: "mine.py did not load" in str(status["warnings"]))
        daemon.begin_shift()
        unloaded = daemon.take(0.5)
        assert not unloaded["saved"] and "status 9" in unloaded["reason"]

        hangs = "ctypes.PyDLL(None).sleep(100)"
        write(file, gate("tidy", hangs, limit=9, live=True, time_limit_s=0.3))
        take_id = daemon.start(0)
        eventually(lambda: f"During take {take_id}: The gate 'tidy'" in daemon.log)
        daemon.request("stop", outcome="success")
        hung = daemon.verdict(take_id)
        assert not hung["saved"] and "'tidy' of mine.py" in hung["reason"]

        write(file, gate("tidy", "return builder.at_most(5, 'Tidy up.')", limit=9, live=True))
        daemon.start(0)
        daemon.until(lambda status: "Tidy up." in str(status["take"]))
        daemon.request("stop", outcome="success")

        write(file, gate("tidy", "return builder.at_most(2, 'Tidy up.')", limit=9))
        assert daemon.take(0.5)["saved"]
        assert "mine.py" not in str(daemon.request("status")["warnings"])
        assert "started again" not in daemon.log

        killed_id = daemon.start_and_journal("top", "main")
        with daemon.stopped_but_not_filed(killed_id) as finalizer:
            daemon.process.kill()
            daemon.process.wait()
            os.kill(finalizer, signal.SIGKILL)
        sound = file.read_text()
        write(file, gate("tidy", "return builder.failed('Judged in recovery.')", limit=9))
        daemon.launch()
        eventually(lambda: list(daemon.station.store_root.glob(f"*/*/{killed_id}.h5")))
        assert "Judged in recovery." in daemon.rigd("show", killed_id).stdout
    write(file, sound)
    changes = daemon.json("rejudge")["changes"]
    admitted = [change["id"] for change in changes if change["saved"]]
    assert admitted == [unloaded["id"], take_id, killed_id]
