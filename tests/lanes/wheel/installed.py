"""The installed `rigd` command, for the checks beside this file."""

import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
SITE = Path(sysconfig.get_path("purelib"))
RIGD = Path(sys.executable).with_name("rigd")


def run(*arguments, allowed=(0,)):
    done = subprocess.run([RIGD, *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode in allowed, f"rigd {arguments}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout


@contextmanager
def daemon(*options):
    """Runs `rigd run` in this folder, and gives what it printed as it started."""
    log = Path("log")
    with log.open("w") as output:
        process = subprocess.Popen([RIGD, "run", *options], stdout=output, stderr=output)
    try:
        while "records into" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield log.read_text()
    finally:
        process.terminate()
        process.wait()
    assert "Traceback" not in log.read_text(), log.read_text()
