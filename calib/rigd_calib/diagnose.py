"""Explains why a board in the picture is not found, and names the SPEC that would fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.board import MARKERS_IN, Board
from rigd_calib.detect import Detector, marker_dictionary
from rigd_calib.sweep import Sweep, SweepPicture, shrunk

MIN_MARKERS = 4
CLEARLY_MORE = 2
TRIED_PICTURES = 2
FEW_DETECTIONS = 5
_SIZED = ("4X4", "5X5", "6X6", "7X7")
# A dictionary of one of those sizes begins with the markers of every smaller one.
_FAMILIES = [name for name in MARKERS_IN if not name.startswith(_SIZED) or name.endswith("_1000")]


class LiveDiagnosis:
    """Explains during a live sweep why a camera has hardly seen the board."""

    def __init__(self, board: Board) -> None:
        self.is_sure = False  # Two snapshots gave the same advice.
        self._board = board
        self._tried: dict[str, SweepPicture] = {}
        self._advice: dict[str, str] = {}

    def advice(self, sweep: Sweep) -> str | None:
        ever_seen = any(footage.detections for footage in sweep.cameras.values())
        for name, footage in sweep.cameras.items():
            if len(footage.detections) >= FEW_DETECTIONS:
                self._advice.pop(name, None)
            elif len(footage.snapshots) > 1 and self._tried.get(name) != footage.snapshots[-1]:
                snapshot = self._tried[name] = footage.snapshots[-1]
                only_if_sure = ever_seen or name in self._advice
                if text := why_unseen(self._board, [snapshot.grey()], only_if_sure):
                    self.is_sure |= text == self._advice.get(name)
                    self._advice[name] = text
        return next((f"Camera '{name}': {text}" for name, text in self._advice.items()), None)


def why_unseen(board: Board, pictures: Sequence[Array], seen_elsewhere: bool = False) -> str | None:
    """A sentence that names what would fit, or None if nothing fits better than `board`."""
    pictures = [shrunk(picture) for picture in pictures]
    reading = _best_reading(board, pictures)
    if reading is None:
        return None
    read, mirrored, shown = reading
    fits = max(
        _layouts(read, board.dictionary), key=lambda layout: _corners(layout, shown), default=read
    )
    found = 0 if fits.problem() else _corners(fits, shown)
    own = _corners(board, [picture[:, ::-1] for picture in shown] if mirrored else shown)
    if found <= CLEARLY_MORE * own:
        if own or seen_elsewhere:
            return None
        return (
            f"markers of {read.dictionary} are in view, but no corners of {board}. Count the "
            "board's squares, not its inner corners, and see that nothing covers it."
        )
    advice = [] if fits == board else [f"the board in view is not {board}, but {fits} fits it."]
    if mirrored:
        advice.append("its picture is mirrored. Switch mirroring off in the camera's software.")
    return " Also, ".join(advice)


def _best_reading(
    board: Board, pictures: Sequence[Array]
) -> tuple[Board, bool, list[Array]] | None:
    """The dictionary, polarity and mirroring under which the most markers can be read."""
    dictionaries = [marker_dictionary(family) for family in _FAMILIES]
    detector = cv2.aruco.ArucoDetector(dictionaries[0])
    detector.setDictionaries(dictionaries)
    best, most = None, MIN_MARKERS - 1
    for inverted, mirrored in product((board.inverted, not board.inverted), (False, True)):
        shown = [cv2.flip(picture, 1) if mirrored else picture for picture in pictures]
        found = [
            detector.detectMarkersMultiDict(cv2.bitwise_not(p) if inverted else p) for p in shown
        ]
        for index, family in enumerate(_FAMILIES):
            ids = [
                np.unique([] if ids is None else np.ravel(ids)[np.ravel(which) == index])
                for _, ids, _, which in found
            ]
            richest = np.argsort([-len(some) for some in ids])[:TRIED_PICTURES]
            if (count := len(ids[richest[0]])) > most:
                read = replace(board, dictionary=family, inverted=inverted)
                best, most = (read, mirrored, [shown[i] for i in richest]), count
    return best


def _layouts(board: Board, preferred: str) -> Iterator[Board]:
    """The boards that a usual slip may have meant: legacy, transposed, or counted by corners."""
    for more, swap, legacy in product((0, 1), (1, -1), (board.legacy, not board.legacy)):
        columns, rows = (board.columns + more, board.rows + more)[::swap]
        layout = replace(board, columns=columns, rows=rows, legacy=legacy)
        if board.dictionary.startswith(_SIZED):
            sizes = [name for name in MARKERS_IN if name[:3] == board.dictionary[:3]]
            sizes.sort(key=lambda name: name != preferred)
            large_enough = (name for name in sizes if MARKERS_IN[name] >= layout.markers)
            layout = replace(layout, dictionary=next(large_enough, board.dictionary))
        if layout.problem() is None:
            yield layout


def _corners(board: Board, pictures: Sequence[Array]) -> int:
    detector = Detector(board)
    return sum(len(detector.detect(np.ascontiguousarray(picture))) for picture in pictures)
