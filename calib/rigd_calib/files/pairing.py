"""Decides which pictures of different cameras show the same instant."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from natsort import natsorted

INDEX_DIGITS = 5  # A longer number is taken for a time.


def pair(files: Mapping[str, list[Path]]) -> tuple[dict[str, dict[int, Path]], list[str]]:
    """Each camera's pictures by instant, with a warning if their order and numbers disagree."""
    by_position = {name: dict(enumerate(paths)) for name, paths in files.items()}
    labels = {name: _labels(paths) for name, paths in files.items()}
    cameras = Counter(label for own in labels.values() for label in own)
    are_alike = all(
        len(set(own)) == len(own) < 2 * sum(cameras[label] > 1 for label in own)
        for own in labels.values()
    )
    place = {label: index for index, label in enumerate(natsorted(cameras))}
    by_number = {
        name: {place[label]: path for label, path in zip(labels[name], paths, strict=True)}
        for name, paths in files.items()
    }
    if not are_alike or by_number == by_position:
        return by_position, []
    rows = zip(zip(*labels.values(), strict=False), zip(*files.values(), strict=False), strict=True)
    disputed = next((paths for own, paths in rows if len(set(own)) > 1), None)
    example = ""
    if disputed:
        example = f", as at {' and '.join(f'{p.parent.name}/{p.name}' for p in disputed)}"
    warning = f"The pictures' order and their numbers disagree{example}. They are paired by"
    if len({len(paths) for paths in files.values()}) > 1 or _skip_indices(labels.values()):
        return by_number, [f"{warning} number. If that is wrong, give each instant one number."]
    return by_position, [
        f"{warning} position. If that is wrong, remove the pictures that another camera lacks."
    ]


def _skip_indices(labels: Collection[list[str]]) -> bool:
    """Whether equally many pictures are counted one by one, with gaps in different places.

    Another start alone shows nothing, since one camera may count from 0 and another from 1.
    """
    if not all(label.isdecimal() and len(label) <= INDEX_DIGITS for own in labels for label in own):
        return False
    steps = np.diff([[int(label) for label in own] for own in labels])
    return bool((steps != steps[0]).any() and np.median(steps) == 1)


def _labels(paths: list[Path]) -> list[str]:
    """The numbers that change from picture to picture, without those that name the camera."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", path.stem)] for path in paths]
    if len({len(own) for own in numbers}) == 1:
        changing = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
        if changing:
            return [" ".join(map(str, row)) for row in zip(*changing, strict=True)]
    return [path.stem for path in paths]
