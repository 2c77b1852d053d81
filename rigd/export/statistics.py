"""LeRobot's statistics: of every row for numbers, and of a sample for pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
PICTURE_SIDE = 100  # About so many pixels of a picture's height count.
MOST_LEVELS = 16_384  # Of a histogram.

Figures = dict[str, list[Any]]


def of_rows(values: NDArray[Any]) -> Figures:
    """The statistics of each column. They are taken one at a time, to save memory."""
    columns = [_figures(column.astype(np.float64)) for column in values.reshape(len(values), -1).T]
    return {key: [each[key] for each in columns] for key in columns[0]} | {"count": [len(values)]}


def of_pictures(pictures: Sequence[NDArray[Any]], scale: float) -> Figures:
    """The statistics of pictures with their channels last, each in the shape (channels, 1, 1)."""
    pixels = np.concatenate([each.reshape(-1, each.shape[2]) for each in pictures])
    channels = [_figures_by_counting(channel) for channel in pixels.T]
    figures = {key: [[[each[key] * scale]] for each in channels] for key in channels[0]}
    return figures | {"count": [len(pictures)]}


def thinned(picture: NDArray[Any]) -> NDArray[Any]:
    step = max(1, len(picture) // PICTURE_SIDE)
    return np.atleast_3d(picture[::step, ::step]).copy()


class Pooled:
    """Episodes' figures put together, each weighing as its rows do.

    A quantile is only the mean of the episodes' own. A histogram gives the true one.
    """

    def __init__(self, state: Mapping[str, Any] | None = None) -> None:
        self._own = {key: np.array(value) for key, value in (state or {}).items()}

    def add(self, figures: Figures, rows: int) -> None:
        new = {key: np.array(value) for key, value in figures.items()} | {"rows": np.array(rows)}
        if not (old := self._own):
            self._own = new
            return
        share, apart = rows / (old["rows"] + rows), new["mean"] - old["mean"]
        variance = (1 - share) * (old["std"] ** 2 + share * apart**2) + share * new["std"] ** 2
        old |= {key: old[key] + share * (new[key] - old[key]) for key in ("mean", *QUANTILES)}
        old |= {key: old[key] + new[key] for key in ("count", "rows")}
        old["min"] = np.minimum(old["min"], new["min"])
        old["max"] = np.maximum(old["max"], new["max"])
        old["std"] = np.sqrt(variance)

    def state(self) -> dict[str, Any]:
        return {key: value.tolist() for key, value in self._own.items()}

    def figures(self) -> Figures:
        return {key: value for key, value in self.state().items() if key != "rows"}


class Histogram:
    """How often each value occurs. It comes out the same in whatever portions they are added.

    Beyond MOST_LEVELS, values are rounded down to the finest power of two at which they fit.
    """

    def __init__(
        self,
        step: float = 0,
        values: NDArray[np.float64] | None = None,
        counts: NDArray[np.int64] | None = None,
    ) -> None:
        self._step = step
        self._values = np.empty(0) if values is None else values
        self._counts = np.empty(0, np.int64) if counts is None else counts
        self._waiting = bytearray()

    def add(self, values: NDArray[Any]) -> None:
        self._waiting += values.astype(np.float64).tobytes()
        if len(self._waiting) > MOST_LEVELS:
            self._count_waiting()

    def quantile(self, share: float) -> float:
        """A quantile, interpolated between the two nearest values as numpy does."""
        self._count_waiting()
        ends = np.cumsum(self._counts)
        rank = share * (ends[-1] - 1)
        low, high = self._values[np.searchsorted(ends, [np.floor(rank), np.ceil(rank)], "right")]
        return float(low + (high - low) * (rank % 1))

    def state(self) -> dict[str, Any]:
        self._count_waiting()
        return {"step": float(self._step), "values": self._values, "counts": self._counts}

    def _count_waiting(self) -> None:
        if not self._waiting:
            return
        added, self._waiting = np.frombuffer(self._waiting), bytearray()
        self._values = np.concatenate([self._values, added])
        self._counts = np.concatenate([self._counts, np.ones(len(added), np.int64)])
        self._merge()
        while len(self._values) > MOST_LEVELS:
            gap = np.nanmin(np.diff(self._values))
            self._step = 2 * self._step or 2.0 ** np.floor(np.log2(gap))
            self._merge()

    def _merge(self) -> None:
        values = np.floor(self._values / self._step) * self._step if self._step else self._values
        order = np.argsort(values, kind="stable")  # Quick, as most are in order already.
        self._values, firsts = np.unique(values[order] + 0.0, return_index=True)
        self._counts = np.add.reduceat(self._counts[order], firsts)


def _figures(values: NDArray[np.float64]) -> dict[str, float]:
    quantiles = np.quantile(values, list(QUANTILES.values()))
    return _named(values.min(), values.max(), values.mean(), values.std(), *quantiles)


def _figures_by_counting(levels: NDArray[Any]) -> dict[str, float]:
    """The statistics of small integers from their histogram, which is quicker than sorting."""
    shares = np.bincount(levels) / len(levels)
    level = np.arange(len(shares))
    mean = (shares * level).sum()
    quantiles = np.searchsorted(np.cumsum(shares), list(QUANTILES.values()))
    spread = np.sqrt((shares * (level - mean) ** 2).sum())
    return _named(levels.min(), level[-1], mean, spread, *quantiles)


def _named(*figures: Any) -> dict[str, float]:
    return dict(zip(("min", "max", "mean", "std", *QUANTILES), map(float, figures), strict=True))
