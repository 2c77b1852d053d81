"""LeRobot's statistics: exact for numbers, and from a sample for pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
PICTURE_SIDE = 100  # About so many pixels of a picture's height count.

Figures = dict[str, list[Any]]


def of_rows(values: NDArray[Any]) -> Figures:
    """One column at a time, so that a large set needs little more memory than its own."""
    columns = [_figures(column.astype(np.float64)) for column in values.reshape(len(values), -1).T]
    return {key: [each[key] for each in columns] for key in columns[0]} | {"count": [len(values)]}


def of_pictures(pictures: Sequence[NDArray[Any]], scale: float) -> Figures:
    """Of thinned pictures with their channels last. The shape is (channels, 1, 1)."""
    pixels = np.concatenate([each.reshape(-1, each.shape[2]) for each in pictures])
    channels = [_counted(channel) for channel in pixels.T]
    figures = {key: [[[each[key] * scale]] for each in channels] for key in channels[0]}
    return figures | {"count": [len(pictures)]}


def thinned(picture: NDArray[Any]) -> NDArray[Any]:
    step = max(1, len(picture) // PICTURE_SIDE)
    return np.atleast_3d(picture[::step, ::step]).copy()


def pooled_pictures(episodes: Sequence[Figures], rows: Sequence[int]) -> Figures:
    """Each episode weighs as its rows do. A quantile is the mean of the episodes' own."""

    def stacked(key: str) -> NDArray[np.float64]:
        return np.array([each[key] for each in episodes])

    def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.average(values, axis=0, weights=rows))

    centre = mean(stacked("mean"))
    pooled = {
        "min": stacked("min").min(axis=0),
        "max": stacked("max").max(axis=0),
        "mean": centre,
        "std": np.sqrt(mean(stacked("std") ** 2 + (stacked("mean") - centre) ** 2)),
        **{key: mean(stacked(key)) for key in QUANTILES},
        "count": stacked("count").sum(axis=0),
    }
    return {key: values.tolist() for key, values in pooled.items()}


def _figures(values: NDArray[np.float64]) -> dict[str, float]:
    quantiles = np.quantile(values, list(QUANTILES.values()))
    figures = {"min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}
    return {
        k: float(v) for k, v in (figures | dict(zip(QUANTILES, quantiles, strict=True))).items()
    }


def _counted(levels: NDArray[Any]) -> dict[str, float]:
    """The same of small integers, from their histogram, which is much quicker than sorting."""
    shares = np.bincount(levels) / len(levels)
    level = np.arange(len(shares))
    mean = (shares * level).sum()
    quantiles = np.searchsorted(np.cumsum(shares), list(QUANTILES.values()))
    spread = np.sqrt((shares * (level - mean) ** 2).sum())
    figures = {"min": levels.min(), "max": level[-1], "mean": mean, "std": spread}
    return {
        k: float(v) for k, v in (figures | dict(zip(QUANTILES, quantiles, strict=True))).items()
    }
