"""Gathering a day's facts from manifests, from the cache, and from the files themselves."""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from rigd.episode.durable import write_whole
from rigd.episode.ids import ID_PATTERN, day_of
from rigd.errors import RigdError
from rigd.store.backends.backend import Progress, UnreachableError
from rigd.store.index import manifest
from rigd.store.index.facts import read_facts
from rigd.store.store import Store


def facts_of_day(
    store: Store,
    manifests: list[pa.Table],
    keys: list[str],
    cache_file: Path,
    progress: Progress,
) -> tuple[pa.Table, list[str]]:
    """A row for each key, and a sentence on each file that cannot be read.

    Only files that no manifest describes are opened, and `cache_file` keeps what they said.
    """
    remembered = []
    with suppress(FileNotFoundError):
        if (table := manifest.unpack(cache_file.read_bytes())) is not None:
            remembered.append(table)
    kept = [manifest.among(table, keys, "key") for table in remembered]
    described = [manifest.among(table, keys, "key") for table in manifests]
    known = {key for table in (*kept, *described) for key in table["key"].to_pylist()}
    rows, problems = [], []
    for key in progress([key for key in keys if key not in known], "Reading new episodes"):
        try:
            _check_name(store, key)
            rows.append(read_facts(store, key))
        except UnreachableError:
            raise
        except RigdError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{store.address(key)} cannot be read: {error.strerror}.")
    own = manifest.once_each([*kept, pa.Table.from_pylist(rows, manifest.FACTS)])
    if rows or len(own) < sum(map(len, remembered)):
        with suppress(OSError):  # The disk may be full.
            write_whole(cache_file, manifest.pack(own))
    return manifest.once_each([own, *described]), problems


def _check_name(store: Store, key: str) -> None:
    _, day, name = key.removesuffix(".h5").split("/")
    if not ID_PATTERN.fullmatch(name) or day_of(name) != day:
        raise RigdError(f"{store.address(key)} was renamed or moved, and is not counted.")
