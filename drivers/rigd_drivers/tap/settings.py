"""The `[tap]` table, and those of the arms that are published through it."""

import os
import re
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from rigd_drivers.device import ArmSettings, DeviceSettings
from rigd_drivers.streams import Name

# `rigd_tap` connects to both of these.
SERVICE_SOCKET = "/run/rigd/tap.sock"
USER_SOCKET = "/tmp/rigd-{uid}/tap.sock"

IPC = "ipc://"
MAX_PORT = 65535


class TapSettings(DeviceSettings):
    driver: Literal["tap"] = Field("tap", exclude=True)  # The table has no need of it.
    required: tuple[Name, ...] = ()
    endpoint: str | None = None
    remote: str | None = None  # A second endpoint, for publishers on other machines.
    group: str | None = None  # Whose members may publish; by default the daemon's own group.

    @field_validator("endpoint")
    @classmethod
    def _is_path_or_tcp(cls, endpoint: str | None) -> str | None:
        if endpoint is None or _is_tcp(endpoint) or re.fullmatch(r"(ipc://|(?!.*://)).+", endpoint):
            return endpoint
        raise ValueError("use a socket's path, or tcp://ADDRESS:PORT")

    @field_validator("remote")
    @classmethod
    def _is_tcp_only(cls, remote: str | None) -> str | None:
        if remote is None or _is_tcp(remote):
            return remote
        raise ValueError("use tcp://ADDRESS:PORT with this machine's address")

    def address(self, config_dir: Path) -> str:
        """Where the daemon listens, as a ZeroMQ address that a local publisher can use too."""
        if overridden := os.environ.get("RIGD_TAP"):
            return _address(overridden, Path.cwd())
        return _address(self.endpoint or _default_socket(), config_dir)

    def streams(self, name: str) -> tuple[str, ...]:
        return self.required


class TapArm(ArmSettings):
    """An arm of the user's own loop. Its table only says what it is: `[tap]` lists its streams."""

    driver: Literal["tap"] = "tap"

    def streams(self, name: str) -> tuple[str, ...]:
        return ()


def _is_tcp(endpoint: str) -> bool:
    match = re.fullmatch(r"tcp://\S+:([0-9]{1,5})", endpoint)
    return match is not None and 0 < int(match[1]) <= MAX_PORT


def _address(endpoint: str, folder: Path) -> str:
    path = endpoint.removeprefix(IPC)
    if "://" in path:
        return endpoint
    if path.startswith("~/"):
        return f"{IPC}{Path(path).expanduser()}"
    return f"{IPC}{folder.absolute() / path}"


def _default_socket() -> str:
    """systemd makes the service's folder, and gives it to the service's user."""
    folder = Path(SERVICE_SOCKET).parent
    if folder.is_dir() and folder.stat().st_uid == os.getuid():
        return SERVICE_SOCKET
    return USER_SOCKET.format(uid=os.getuid())
