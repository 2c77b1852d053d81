"""The folder of the running daemon's sockets."""

import os
from pathlib import Path

CONTROL = "control"


def make_run_dir(run_dir: Path) -> None:
    run_dir.mkdir(exist_ok=True)
    if run_dir.stat().st_uid == os.getuid():  # Or it is the service's, which shares it.
        run_dir.chmod(0o770)


class Sockets:
    """Gives short paths to the sockets, which hold until it is closed.

    A socket's path may have only 107 bytes, so these go through a descriptor of the store.
    """

    def __init__(self, run_dir: Path) -> None:
        self._store = os.open(run_dir.parent, os.O_PATH | os.O_DIRECTORY)
        self._folder = Path(f"/proc/self/fd/{self._store}", run_dir.name)

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}.sock"

    def endpoint(self, name: str) -> str:
        return f"ipc://{self.path(name)}"

    def is_gone(self, name: str) -> bool:
        return not os.path.lexists(self.path(name))

    def close(self) -> None:
        os.close(self._store)
