"""Runs commands on a store of crafted episodes, and reads what an export holds."""

import pyarrow.parquet as pq
from mcap.reader import make_reader

from rigd.export.manifest import Manifest
from rigd.store.log import LabelChange
from rigd.store.store import Store
from tests.export.crafted import records_of
from tests.fleet.stores import rigd


def run(*arguments):
    result = rigd(*arguments)
    assert result.status == 0, result.err
    return result


def refusal(*arguments):
    result = rigd(*arguments)
    assert result.status == 2, result.out
    return " ".join(result.err.split())


def ids(out):
    return [record.id for record in records_of(Manifest.load(out))]


def label(store, path, by="ann", **labels):
    Store(store).add_labels(path.stem, LabelChange(**labels), by=by)


def every_byte(out):
    """Of every path and file, and of what their readers unpack from them, in lower case."""
    found = []
    for path in sorted(path for path in out.rglob("*") if path.is_file()):
        found += [str(path.relative_to(out)).encode(), path.read_bytes()]
        if found[-1].startswith(b"PAR1"):
            with pq.ParquetFile(path) as file:
                found.append(str(file.read().to_pydict()).encode())
        elif path.suffix == ".mcap":
            with path.open("rb") as file:
                found += [message.data for *_, message in make_reader(file).iter_messages()]
    return b"\n".join(found).lower()


def withdraw(store, consent, *more):
    """The recall holds even with status 1, which says that it may not have reached all."""
    result = rigd("recall", store, "--consent", consent, "--yes", "--why", "withdrawn", *more)
    assert result.status in (0, 1), result.err
