"""Creates the demo's station, and runs its daemon."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rigd.config.location import DEFAULT_FILE
from rigd.config.station import Station, load_station
from rigd.daemon.children import ends_with_parent
from rigd.daemon.client import Client, wait_until_up
from rigd.errors import NoDaemonError, RigdError
from rigd.setup import templates
from rigd.setup.service.companions import rigd_command

LOG = "daemon.log"
CARDS = Path(__file__).with_name("cards")


def demo_station(folder: Path, dataset: Path | None, seed: int = 0) -> Station:
    if dataset:
        text = templates.replayed_station(dataset)
    else:
        text = f'cards = "{CARDS.name}"\n\n{templates.simulated_station(seed)}'
    text += "\n" + templates.commented("The demo speaks in text.", {"recording": {"sound": False}})
    file = folder / DEFAULT_FILE
    if file.is_file() and file.read_bytes() == text.encode():
        return load_station(file)
    if file.exists() or (folder / "shifts").exists():
        raise RigdError(f"{folder} belongs to another station. Give the demo a folder of its own.")
    if dataset:
        return templates.create_station(folder, text)
    station = templates.create_simulated_station(folder, text)
    shutil.copytree(CARDS, folder / CARDS.name, dirs_exist_ok=True)
    return station


@contextmanager
def running(station: Station) -> Iterator[Client]:
    log_path = station.store_root / LOG
    with log_path.open("w") as log:
        daemon = subprocess.Popen(
            rigd_command(station, "run"),
            stdout=log,
            stderr=log,
            preexec_fn=ends_with_parent,
        )
    try:
        client = Client(station.site.run_dir)
        while not _is_served_by(client, daemon.pid):
            if daemon.poll() is not None:
                raise RigdError(f"The daemon did not start. {log_path.read_text().strip()}")
            time.sleep(0.1)
        wait_until_up(client)
        yield client
    finally:
        daemon.terminate()
        daemon.wait()


def _is_served_by(client: Client, pid: int) -> bool:
    try:
        return client.status()["processes"].get("rigd") == pid
    except NoDaemonError:
        return False
