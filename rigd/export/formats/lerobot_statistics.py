"""A LeRobot dataset's statistics. An addition goes on from what the last run kept."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rigd.export.manifest import FOLDER, Manifest
from rigd.export.records import Statistics
from rigd.export.staging import cleared_path
from rigd.export.statistics import QUANTILES, Histogram, Pooled
from rigd.export.video import give_back_memory

STATE_FILE = f"{FOLDER}/histograms.bin"
EPISODES_BETWEEN_TRIMS = 20
HISTOGRAM = pa.schema(
    {
        "key": pa.string(),
        "column": pa.int64(),
        "step": pa.float64(),
        "values": pa.list_(pa.float64()),
        "counts": pa.list_(pa.int64()),
    }
)
WRITING = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}


class _RunningStatistics:
    """The statistics of the episodes that have been counted so far."""

    def __init__(self) -> None:
        self.episodes = 0
        self.pooled: dict[str, Pooled] = defaultdict(Pooled)
        self.histograms: dict[tuple[str, int], Histogram] = defaultdict(Histogram)  # By column.

    def figures(self) -> Statistics:
        found = {key: pooled.figures() for key, pooled in self.pooled.items()}
        for (key, column), histogram in self.histograms.items():
            own = found[key]
            for name, share in QUANTILES.items():
                own[name][column] = max(own["min"][column], histogram.quantile(share))
        return found

    def save(self, path: Path) -> None:
        pooled = {key: each.state() for key, each in self.pooled.items()}
        about = {"about": json.dumps({"episodes": self.episodes, "pooled": pooled})}
        schema = HISTOGRAM.with_metadata(about)
        with pq.ParquetWriter(cleared_path(path), schema, **WRITING) as writer:
            for (key, column), histogram in self.histograms.items():  # Singly, to save memory.
                row = {"key": key, "column": column, **histogram.state()}
                writer.write_table(pa.Table.from_pylist([row], schema))

    def load(self, path: Path) -> None:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
        about = json.loads(table.schema.metadata[b"about"])
        self.episodes = about["episodes"]
        self.pooled |= {key: Pooled(state) for key, state in about["pooled"].items()}
        for key, column, step, values, counts in zip(*table.columns, strict=True):
            arrays = (np.asarray(each.values) for each in (values, counts))
            self.histograms[key.as_py(), column.as_py()] = Histogram(step.as_py(), *arrays)


def statistics_of(folder: Path, manifest: Manifest, data_path: Callable[[int], str]) -> Statistics:
    """The statistics over the splits that the export takes. It keeps its state in `folder`."""
    running = _resumed(manifest)
    for record in manifest.records_from(running.episodes):
        if record.split not in manifest.settings.splits:
            continue
        for key, figures in record.statistics.items():
            running.pooled[key].add(figures, record.rows)
        numbers = [key for key, own in record.statistics.items() if np.ndim(own["mean"]) == 1]
        with pq.ParquetFile(manifest.find(data_path(record.index))) as file:
            table = file.read(numbers, use_threads=False)
        for key in numbers:
            for column, values in enumerate(_matrix(table[key]).T):
                running.histograms[key, column].add(values)
        if record.index % EPISODES_BETWEEN_TRIMS == 0:
            give_back_memory()
    running.episodes = len(manifest.totals)
    running.save(folder / STATE_FILE)
    give_back_memory()
    return running.figures()


def _resumed(manifest: Manifest) -> _RunningStatistics:
    """The state that the last run kept, or an empty one if that is missing or does not fit."""
    with suppress(OSError, pa.ArrowException):
        running = _RunningStatistics()
        running.load(manifest.find(STATE_FILE))
        if running.episodes == manifest.first_added:
            return running
    return _RunningStatistics()


def _matrix(chunks: Any) -> NDArray[Any]:
    column = chunks.combine_chunks()
    flat = column.flatten() if pa.types.is_nested(column.type) else column
    return np.asarray(flat).reshape(len(column), -1)
