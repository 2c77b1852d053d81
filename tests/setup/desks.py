"""Runs the real commands at a desk of stand-in devices."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.cameras.offline import ROOT
from tests.servos.arms import FOLLOWER, calibrated
from tests.servos.emulator import Emulator

PATIENCE_S = 900  # Reached only by a failing test, even on an emulated processor.


class Desk(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.webcams, self.adapters = folder, [], []
        (folder / "input").mkdir(parents=True)

    def add_webcam(self, removable="removable", vendor="046d", **webcam):
        self.webcams.append({"webcam": webcam, "removable": removable, "vendor": vendor})

    def add_so101(self, serial):
        port = f"1-{len(self.adapters) + 1}"
        arm = self.enter_context(Emulator(calibrated("feetech", FOLLOWER), self.folder / port))
        self.adapters.append({"device": str(arm.path), "serial_number": serial, "location": port})
        return arm

    def environment(self):
        (self.folder / "webcams.json").write_text(json.dumps(self.webcams))
        (self.folder / "adapters.json").write_text(json.dumps(self.adapters))
        return os.environ | {
            "RIGD_TEST_DESK": str(self.folder),
            "RIGD_TAP": "/run/tap.sock",
            "PYTHONPATH": f"{Path(__file__).with_name('desk')}:{ROOT}",
        }

    def rigd(self, *arguments):
        result = subprocess.run(
            [sys.executable, "-m", "rigd", *map(str, arguments)],
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result


class Terminal:
    def __init__(self, fd):
        self.fd, self.shown, self._seen = fd, "", 0

    def expect(self, text):
        deadline_s = time.monotonic() + PATIENCE_S
        while text not in self.shown[self._seen :]:
            assert time.monotonic() < deadline_s, self.shown
            if select.select([self.fd], [], [], 1)[0]:
                try:
                    self.shown += os.read(self.fd, 4096).decode(errors="replace")
                except OSError:
                    raise AssertionError(f"It ended before '{text}':\n{self.shown}") from None
        self._seen = self.shown.index(text, self._seen) + len(text)

    def answer(self, question, text=""):
        self.expect(question)
        os.write(self.fd, f"{text}\n".encode())


@contextmanager
def at_a_terminal(*arguments, env=None):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "rigd", *map(str, arguments)]
    with subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
            os.close(ours)
