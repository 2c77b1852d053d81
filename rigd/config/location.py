"""Finds the station file, its store and its plugins, without the cost of validating it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rigd.errors import RigdError
from rigd_drivers.files import KB, read_text

DEFAULT_FILE = Path("station.toml")
SERVICE_KEYS = Path("/etc/rigd/offload.env")
MAX_TOML_BYTES = 256 * KB
MAX_KEY_PARTS = 32  # The parser's time grows with their square.
KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:{KEY_PART}\.){{{MAX_KEY_PARTS}}}")


def station_file(path: Path | None) -> Path:
    found = path or DEFAULT_FILE
    if found.is_dir():
        found /= DEFAULT_FILE
    if not found.exists():
        raise RigdError(
            f"There is no station file at {found.absolute()}. "
            "Give one with --config or RIGD_CONFIG, or make one with `rigd init DIR`."
        )
    return found.absolute()


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = read_text(path, MAX_TOML_BYTES)
        if DEEP_KEY.search(text):
            raise RigdError(f"{path} has a key of over {MAX_KEY_PARTS} dotted parts. Flatten it.")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise RigdError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        hint = 'Lines read `key = value`, with text in straight quotes: `name = "top"`.'
        raise RigdError(f"{path} is not valid TOML: {error}. {hint}") from None
    except RecursionError:
        raise RigdError(f"{path} nests its values too deeply. Flatten them.") from None
    except OSError as error:
        raise RigdError(f"Cannot read {path}: {error.strerror}.") from None


def store_root(file: Path, store: str) -> Path:
    """A path as a file gives it: from the file's folder, or from `~`."""
    folder = os.path.expanduser(store.strip())  # noqa: PTH111 (Path's raises)
    return (file.parent / folder).resolve()


def run_dir(root: Path) -> Path:
    """The folder of the daemon's sockets. It is emptied, so its name is none of a user's."""
    return root / ".rigd-run"


def find_store(path: Path | None) -> Path:
    file = station_file(path)
    store = read_toml(file).get("store", ".")
    if not isinstance(store, str) or "\0" in store:
        raise RigdError(f'{file}: store: Give a folder in quotes, such as `store = "."`.')
    return store_root(file, store)


def plugin_files(path: Path | None) -> tuple[Path, ...]:
    """The Python files that a station file names under `plugins`."""
    file = station_file(path)
    return plugin_files_in(read_toml(file), file)


def plugin_files_in(table: Mapping[str, Any], file: Path) -> tuple[Path, ...]:
    """The Python files under `plugins` in the parsed text of a station file."""
    named = table.get("plugins", [])
    if not isinstance(named, list) or any(not isinstance(n, str) or "\0" in n for n in named):
        raise RigdError(f'{file}: plugins: Give a list of files, as in `plugins = ["gates.py"]`.')
    return tuple(dict.fromkeys(store_root(file, name) for name in named))
