"""Draws a board to print at true size, or to show on a screen."""

import io
from dataclasses import replace

import cv2
import numpy as np
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas

from rigd_calib import Array
from rigd_calib.board import Board
from rigd_calib.detect import marker_dictionary, opencv_board
from rigd_calib.errors import CalibError

PAPERS_MM = {
    "a4": (297, 210),
    "letter": (279.4, 215.9),
    "tabloid": (431.8, 279.4),
    "a3": (420, 297),
    "a2": (594, 420),
    "a1": (841, 594),
    "a0": (1189, 841),
}
MARGIN_MM = 8
FOOTER_MM = 18
RULER_MM = 100
LEAST_SQUARE_PX = 24
SCREEN_MARGIN_SQUARES = 0.4


def paper_for(board: Board, paper: str | None) -> tuple[str, tuple[float, float]]:
    """The paper's name, and its width and height turned to fit. By default the smallest A size."""
    if paper is not None and paper.lower() not in PAPERS_MM:
        raise CalibError(f"'{paper}' is not a paper size. Use one of: {', '.join(PAPERS_MM)}.")
    needed = board.size_m * 1000 + (2 * MARGIN_MM, 2 * MARGIN_MM + FOOTER_MM)
    fitting = {
        name: (width, height)
        for name, (long, short) in PAPERS_MM.items()
        for width, height in ((long, short), (short, long))
        if (needed <= (width, height)).all()
    }
    name = paper.lower() if paper else next((n for n in fitting if n.startswith("a")), "a0")
    if name not in fitting:
        larger = f", or {next(iter(fitting))} paper" if fitting else ""
        raise CalibError(f"{board} does not fit on {name} paper. Use smaller squares{larger}.")
    return name, fitting[name]


def board_pdf(board: Board, page_mm: tuple[float, float]) -> bytes:
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=(page_mm[0] * mm, page_mm[1] * mm), invariant=True)
    canvas.setTitle(f"ChArUco board {board}")
    canvas.setViewerPreference("PrintScaling", "None")
    canvas.scale(mm, mm)
    width, height = board.size_m * 1000
    left, bottom = (page_mm[0] - width) / 2, (page_mm[1] - height + FOOTER_MM) / 2
    _draw_footer(canvas, board, (page_mm[0] - RULER_MM) / 2, bottom - FOOTER_MM)
    canvas.translate(left, bottom + height)
    canvas.scale(1, -1)
    if board.inverted:
        rim = MARGIN_MM / 2
        canvas.rect(-rim, -rim, width + 2 * rim, height + 2 * rim, stroke=0, fill=1)
        canvas.setFillGray(1)
    # One path, so that a viewer draws no seams between neighbouring cells.
    path = canvas.beginPath()
    for x, y, side in _ink_mm(board):
        path.rect(x, y, side, side)
    canvas.drawPath(path, stroke=0, fill=1, fillMode=1)
    canvas.save()
    return file.getvalue()


def board_png(board: Board, screen: tuple[int, int]) -> bytes:
    squares = np.array([board.columns, board.rows])
    square_px = int((screen / (squares + 2 * SCREEN_MARGIN_SQUARES)).min())
    if square_px < LEAST_SQUARE_PX:
        raise CalibError(f"A {screen[0]}x{screen[1]} screen is too small for {board}.")
    width, height = (squares * square_px).tolist()
    left, top = (screen[0] - width) // 2, (screen[1] - height) // 2
    picture: Array = np.full(screen[::-1], 255, np.uint8)
    picture[top : top + height, left : left + width] = opencv_board(board).generateImage(
        (width, height)
    )
    caption = (
        f"Measure the pattern's width, then: rigd calib board --board {board} --measured-mm WIDTH"
    )
    font = cv2.FONT_HERSHEY_SIMPLEX
    scale = min(width / cv2.getTextSize(caption, font, 1, 1)[0][0], square_px / 250)
    cv2.putText(
        picture, caption, (left, screen[1] - square_px // 12), font, scale, (0,), 1, cv2.LINE_AA
    )
    return cv2.imencode(".png", ~picture if board.inverted else picture)[1].tobytes()


def as_measured(board: Board, width_mm: float) -> Board:
    """The board whose whole pattern is this wide."""
    if not 0 < width_mm < np.inf:
        raise CalibError("The pattern's measured width must be a positive number of millimetres.")
    scale = width_mm / (board.columns * board.square_mm)
    sizes = round(board.square_mm * scale, 3), round(board.marker_mm * scale, 3)
    return Board.parse(str(replace(board, square_mm=sizes[0], marker_mm=sizes[1])))


def _ink_mm(board: Board) -> list[tuple[float, float, float]]:
    """The top left corner and the side of each dark square and marker cell."""
    dictionary = marker_dictionary(board.dictionary)
    cells = dictionary.markerSize + 2
    cell_mm = board.marker_mm / cells
    dark, ink = set(np.ndindex(board.columns, board.rows)), []
    for marker, corners in enumerate(opencv_board(board).getObjPoints()):
        left, top = np.asarray(corners, float)[0, :2] * 1000
        dark.remove((int(left // board.square_mm), int(top // board.square_mm)))
        bits = np.argwhere(dictionary.generateImageMarker(marker, cells) == 0)
        ink += [(left + x * cell_mm, top + y * cell_mm, cell_mm) for y, x in bits]
    return ink + [
        (x * board.square_mm, y * board.square_mm, board.square_mm) for x, y in sorted(dark)
    ]


def _draw_footer(canvas: Canvas, board: Board, left: float, bottom: float) -> None:
    canvas.setFont("Helvetica", 3)
    text = f"{board}    Print at 100%. The ruler must measure {RULER_MM} mm."
    canvas.drawCentredString(left + RULER_MM / 2, bottom + 1, text)
    canvas.setLineWidth(0.15)
    canvas.line(left, bottom + 6, left + RULER_MM, bottom + 6)
    for tick in range(RULER_MM + 1):
        length = 4 if tick % 10 == 0 else 2.5 if tick % 5 == 0 else 1.5
        canvas.line(left + tick, bottom + 6, left + tick, bottom + 6 + length)
