"""The console as users run it: in a process of its own, on loopback."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import httpx

from rigd.config.console_token import TOKEN_VARIABLE

PATIENCE_S = 120
TOKENS = {}  # By each console's bare address, the token that it printed.


def rigd(*arguments, token=""):
    return {
        "args": [sys.executable, "-m", "rigd", *map(str, arguments)],
        "env": os.environ | {TOKEN_VARIABLE: token},
        "text": True,
    }


class Server:
    def __init__(self, arguments, token, log):
        self._arguments, self._token, self._log = arguments, token, log
        self.port = 0

    def start(self):
        """Again on the same port, if it has run before."""
        command = rigd(*self._arguments, "--port", self.port, token=self._token)
        self.process = subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=self._log)
        with self.process.stdout:
            self.printed = self.process.stdout.readline().strip()
        self.url = self.printed.partition("?")[0]
        self.port = httpx.URL(self.url).port
        TOKENS[self.url] = httpx.URL(self.printed).params.get("token")


@contextmanager
def serving(*arguments, token=""):
    with tempfile.TemporaryFile("w+") as log:
        server = Server(arguments, token, log)
        server.start()
        try:
            with httpx.Client(base_url=server.url, trust_env=False, timeout=PATIENCE_S) as client:
                if printed := TOKENS[server.url]:
                    client.headers["Authorization"] = f"Bearer {printed}"
                server.http = client
                yield server
        finally:
            server.process.terminate()
            server.process.wait(PATIENCE_S)
        log.seek(0)
        assert "Traceback" not in (text := log.read()), text
