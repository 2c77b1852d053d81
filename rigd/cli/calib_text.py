"""What `rigd calib` prints for people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.table import Table

from rigd.cli.common import terminal
from rigd_calib.model import Calibration
from rigd_calib.report import Report

FIGURES = {"reprojection_px": 2, "moved_mm": 1, "moved_deg": 2}  # And their decimals.
_FIGURE_TITLES = ("error px", "moved mm", "moved deg")


def show_calibration(calibration: Calibration) -> None:
    rows = [
        (name, c.model, "{}x{}".format(*c.size), _number(c.matrix[0][0], 1), _number(c.rms_px, 2))
        for name, c in calibration.cameras.items()
    ]
    _table(("camera", "lens", "size", "focal px", "error px"), rows)
    for name, arm in calibration.arms.items():
        if arm.error_mm is not None:
            error = f"{_number(arm.error_mm, 1)} mm and {_number(arm.error_deg, 2)}°"
            _say(f"Arm '{name}' errs by {error} on poses that the fit did not use.")
    for problem in calibration.quality.problems if calibration.quality else ():
        _say(problem)


def show_report(report: Report) -> None:
    rows = [
        (name, finding.verdict, str(finding.views), *_figures(dict(finding)))
        for name, finding in report.cameras.items()
    ]
    _table(("camera", "verdict", "views", *_FIGURE_TITLES), rows)
    _say(f"{report.verdict}: {report.message}")


def show_history(cameras: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    if not cameras:
        _say("No shift has checked this station's geometry yet.")
        return
    rows = [
        (
            name,
            row["at"][:16].replace("T", " "),
            row["verdict"],
            *_figures(row),
            (row["calibration"] or "-")[:8],
        )
        for name, checks in cameras.items()
        for row in checks
    ]
    _table(("camera", "checked", "verdict", *_FIGURE_TITLES, "calibration"), rows)


def _figures(values: Mapping[str, Any]) -> list[str]:
    return [_number(values[key], decimals) for key, decimals in FIGURES.items()]


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _say(text: str) -> None:
    terminal().print(text, soft_wrap=True)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    terminal().print(table)
