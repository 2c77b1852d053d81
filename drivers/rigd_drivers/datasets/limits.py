"""Limits on a dataset's declared size. A file of 3 KB can declare more than any memory holds."""

from pathlib import Path

from rigd_drivers.datasets import DatasetError
from rigd_drivers.files import MB, read_bytes

WIDEST = 512  # Numbers in a row. A wider column is a point cloud or a picture, so is not read.
MOST_COLUMNS = 1000  # With the cameras. Each is compared with the others, to find their clocks.
MOST_ROWS = 500_000  # In an episode.
MOST_NUMBERS = 25_000_000  # In an episode.
LONGEST_S = 4 * 3600
MOST_EPISODES = 2_000_000
MOST_ROWS_IN_A_FILE = 50_000_000
DESCRIPTION_BYTES = 4 * MB
LIST_BYTES = 512 * MB  # Of episodes, or of tasks.
PICTURE_BYTES = 128 * MB


def require(path: Path, count: int, limit: int, of: str) -> None:
    if count > limit:
        raise DatasetError(
            f"{path} declares {count:,} {of}, and the limit is {limit:,}. "
            "If it is not damaged, split it."
        )


def require_episode(path: Path, rows: int, numbers: int, rate_hz: float) -> None:
    require(path, rows, MOST_ROWS, "rows in one episode")
    require(path, numbers, MOST_NUMBERS, "numbers in one episode")
    require(path, int(min(rows / rate_hz, 1e18)), LONGEST_S, f"seconds at {rate_hz:g} fps")


def read_within(path: Path, limit_bytes: int) -> bytes:
    try:
        return read_bytes(path, limit_bytes)
    except OSError as error:
        raise DatasetError(f"{path} cannot be read: {error.strerror}.") from error
