"""The table of episodes, as the terminal and the HTML report both show it."""

from collections.abc import Sequence

from rigd.audit.report import standing
from rigd.audit.results import CameraResult, EpisodeResult

Cell = tuple[str, str]  # Text and tone.

TONES = {
    **dict.fromkeys(("saved", "pass"), "good"),
    **dict.fromkeys(("flagged", "unknown"), "warn"),
    **dict.fromkeys(("refused", "damaged", "fail"), "bad"),
}


def headings(cameras: Sequence[str], *, stored: bool) -> list[str]:
    return ["episode", "verdict", *(["stored"] if stored else []), *cameras, "lag", "gates"]


def cells(result: EpisodeResult, cameras: Sequence[str], *, stored: bool) -> list[Cell]:
    verdicts = [standing(result)]
    if stored:
        verdicts.append("" if not result.stored else "saved" if result.stored.saved else "refused")
    gates = dict.fromkeys(finding.name for finding in result.complaints)
    return [
        (result.id, ""),
        *((verdict, TONES.get(verdict, "")) for verdict in verdicts),
        *(_skew(result.cameras.get(name)) for name in cameras),
        ("" if result.lag_ms is None else f"{result.lag_ms:.0f}", ""),
        (", ".join(gates), ""),
    ]


def _skew(camera: CameraResult | None) -> Cell:
    if camera is None:
        return "", ""
    if camera.change:
        return f"{camera.change.kind} {camera.change.size_ms or 0:+.0f}", "bad"
    if camera.skew_ms is None or camera.interval_ms is None:
        return (camera.reason or "").replace("_", " "), "quiet"
    low_ms, high_ms = (end or 0 for end in camera.interval_ms)
    return f"{camera.skew_ms:+.1f} ±{(high_ms - low_ms) / 2:.1f}", TONES[camera.verdict]
