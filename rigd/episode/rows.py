"""Batches of one stream's rows, as they go into journals and to the monitor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rigd.episode.records import RowsRecord

Columns = dict[str, NDArray[Any]]
Packed = Mapping[str, bytes | bytearray]

ABSENT = np.iinfo(np.int64).min  # In an integer column that only some rows have.
VECTOR_COLUMNS = ("position", "velocity", "effort", "values")  # float64; the others are int64.


@dataclass(frozen=True)
class Rows:
    stream: str
    columns: Columns
    measures: Columns = field(default_factory=dict)  # Of each picture, float64.

    @property
    def time_ns(self) -> NDArray[np.int64]:
        return self.columns["time_ns"]

    def __len__(self) -> int:
        return len(self.time_ns)

    def select(self, which: slice | NDArray[np.bool_]) -> "Rows":
        return Rows(
            self.stream,
            {name: column[which] for name, column in self.columns.items()},
            {name: column[which] for name, column in self.measures.items()},
        )

    def pack(self) -> RowsRecord:
        return {
            "type": "rows",
            "stream": self.stream,
            "columns": {name: column.tobytes() for name, column in self.columns.items()},
            "measures": {name: column.tobytes() for name, column in self.measures.items()},
        }

    @classmethod
    def unpack(cls, record: RowsRecord) -> "Rows":
        return _unpack(record["stream"], record["columns"], record["measures"])


def _unpack(stream: str, columns: Packed, measures: Packed) -> Rows:
    count = len(columns["time_ns"]) // 8
    arrays: Columns = {
        name: np.frombuffer(data, np.float64).reshape(count, -1)
        if name in VECTOR_COLUMNS
        else np.frombuffer(data, np.int64)
        for name, data in columns.items()
    }
    return Rows(stream, arrays, {name: np.frombuffer(data) for name, data in measures.items()})


class RowBuffer:
    """Joins a stream's packed batches as they come, in no more memory than their numbers take."""

    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._count = 0
        self._parts: dict[Literal["columns", "measures"], dict[str, bytearray]] = {
            "columns": {},
            "measures": {},
        }

    def __len__(self) -> int:
        return self._count

    def add(self, record: RowsRecord) -> None:
        """Append a packed batch. A column that some batches lack is padded there."""
        count = len(record["columns"]["time_ns"]) // 8
        for part, held in self._parts.items():
            for name in held.keys() - record[part].keys():
                held[name] += _absent(part, name) * (len(held[name]) // 8 // self._count * count)
            for name, data in record[part].items():
                if name not in held:
                    held[name] = _absent(part, name) * (len(data) // 8 // count * self._count)
                held[name] += data
        self._count += count

    def rows(self) -> Rows:
        return _unpack(self._stream, self._parts["columns"], self._parts["measures"])


def _absent(part: str, name: str) -> bytearray:
    is_integer = part == "columns" and name not in VECTOR_COLUMNS
    return bytearray(np.array(ABSENT if is_integer else np.nan).tobytes())


def join(batches: Sequence[Rows]) -> Rows:
    """Join one or more batches of a stream."""
    buffer = RowBuffer(batches[0].stream)
    for batch in batches:
        buffer.add(batch.pack())
    return buffer.rows()
