"""A ChArUco board, and its one-line SPEC."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.errors import CalibError

DEFAULT_SPEC = "7x5:35:26:4X4_50"  # Fits both A4 and Letter paper.
MIN_CORNERS = 6  # In one view.
MIN_SQUARES = 3
MARKERS_IN = {
    **{f"{bits}X{bits}_{count}": count for bits in (4, 5, 6, 7) for count in (50, 100, 250, 1000)},
    "ARUCO_ORIGINAL": 1024,
    "ARUCO_MIP_36H12": 250,
    "APRILTAG_16H5": 30,
    "APRILTAG_25H9": 35,
    "APRILTAG_36H10": 2320,
    "APRILTAG_36H11": 587,
}
_LENGTH = r"(\d+\.?\d*|\.\d+)"
_SPEC = re.compile(
    rf"(\d{{1,9}})[X\u00d7](\d{{1,9}}):{_LENGTH}:{_LENGTH}:(?:DICT_)?(\w+)((?::\w+)*)"
)
_FORM = f"COLSxROWS:SQUARE_MM:MARKER_MM:DICTIONARY[:legacy][:inverted], such as {DEFAULT_SPEC}"


@dataclass(frozen=True)
class Board:
    """A ChArUco board. Its frame starts at the pattern's top left, with x right and y down."""

    columns: int
    rows: int
    square_mm: float
    marker_mm: float
    dictionary: str
    legacy: bool = False
    inverted: bool = False

    @classmethod
    def parse(cls, spec: str) -> Self:
        match = _SPEC.fullmatch("".join(spec.split()).upper())
        flags = set(match[6].split(":")[1:]) if match else set()
        if match is None or flags - {"LEGACY", "INVERTED"}:
            raise CalibError(f"'{spec[:100]}' is not a board. Write {_FORM}.")
        squares, lengths = (int(match[1]), int(match[2])), (float(match[3]), float(match[4]))
        board = cls(*squares, *lengths, match[5], "LEGACY" in flags, "INVERTED" in flags)
        if problem := board.problem():
            raise CalibError(f"The board '{spec}' {problem}.")
        return board

    def problem(self) -> str | None:
        if self.dictionary not in MARKERS_IN:
            return f"has an unknown dictionary. Use one of: {', '.join(MARKERS_IN)}"
        if min(self.columns, self.rows) < MIN_SQUARES or self.columns == self.rows == MIN_SQUARES:
            return f"needs at least {MIN_SQUARES + 1}x{MIN_SQUARES} squares"
        if not 0 < self.marker_mm < self.square_mm:
            return "needs markers smaller than its squares. The square's size comes first"
        if self.square_mm < 1:
            return "has squares under 1 mm. Give its sizes in millimetres, not metres"
        if self.markers > MARKERS_IN[self.dictionary]:
            return f"has {self.markers} markers, more than its dictionary holds. Use a larger one"
        return None

    def __str__(self) -> str:
        flags = ":legacy" * self.legacy + ":inverted" * self.inverted
        sizes = f"{self.square_mm:g}:{self.marker_mm:g}"
        return f"{self.columns}x{self.rows}:{sizes}:{self.dictionary}{flags}"

    @property
    def markers(self) -> int:
        return self.columns * self.rows // 2

    @property
    def size_m(self) -> Array:
        return np.asarray(np.array([self.columns, self.rows]) * self.square_mm / 1000)

    @property
    def corners_m(self) -> Array:
        """The inner corners, by id."""
        x, y = np.meshgrid(np.arange(1, self.columns), np.arange(1, self.rows))
        squares = np.stack([x.ravel(), y.ravel(), np.zeros(x.size)], axis=1)
        return np.asarray(squares * self.square_mm / 1000)
