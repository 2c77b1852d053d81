"""What a check says: what is wrong, then what to do."""

from collections.abc import Iterable
from shlex import quote

from rigd_calib.report import Finding, Limits


def listed(names: Iterable[str], last: str = "and") -> str:
    *most, final = [f"'{name}'" for name in sorted(names)]
    return f"{', '.join(most)} {last} {final}" if most else final


def solve_again(*names: str) -> str:
    only = " ".join(f"--only {quote(name)}" for name in names)
    return f"solve {'them' if len(names) > 1 else 'it'} again with `rigd calib solve {only}`."


def moved(finding: Finding, name: str, against: str = "") -> Finding:
    message = f"Camera '{name}' has moved by {finding.motion}{against}. Tighten its mount, and "
    return finding.judged("fail", "moved", message + solve_again(name))


def refocused(finding: Finding, name: str, zoom: float) -> Finding:
    message = (
        f"The lens of camera '{name}' was refocused or zoomed: its focal length changed by "
        f"{zoom:+.1%}. Lock its focus, and {solve_again(name)}"
    )
    return finding.judged("fail", "lens", message)


def poor_fit(finding: Finding, name: str, error_px: float, limits: Limits) -> Finding:
    message = (
        f"Camera '{name}' fits to {error_px:.2f} px, over the limit of "
        f"{limits.px(name):g} px, and no motion explains it. Sweep again, slowly, with a "
        "flat board in good light; if it stays, solve again."
    )
    return finding.judged("fail", "reprojection", message)


def suspects(names: Iterable[str]) -> str:
    return (
        f"Cameras {listed(names)} have moved against each other, and the geometry cannot say "
        "which of them moved. Look at their mounts, and solve again."
    )


def board_scale(scale: float) -> str:
    return (
        f"The board seems to be {scale:.1%} of the size that was calibrated with. "
        "Use the same board, or print it again at true size."
    )


def too_few(name: str, views: int, needed: int, together: bool) -> Finding:
    message = (
        f"Camera '{name}' saw the board in only {views} of the {needed} different poses needed"
        + (", together with another fixed camera" if together else "")
        + ". Sweep again, and move the board about."
    )
    return Finding(views=views).judged("unknown", "too_few_views", message)


def too_alike(name: str) -> str:
    return (
        f"The views of camera '{name}' are too alike to rule out a move. Sweep again: "
        "nearer and farther, across the picture, and tilted."
    )


def apart(first: Iterable[str], second: Iterable[str]) -> str:
    return (
        f"No view ties {listed(first)} to {listed(second)}. Sweep again, and hold the board "
        "where a camera of each group sees it."
    )
