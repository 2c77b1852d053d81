"""A solve's verdict on itself."""

from collections.abc import Mapping

from rigd_calib.model import Arm, Camera, Quality
from rigd_calib.report import Limits

VAGUE_FOCAL = 0.005
BETTER_ALONE = 0.6


def assess(
    cameras: Mapping[str, Camera],
    arms: Mapping[str, Arm],
    focal_doubts: Mapping[str, float],
    alone_px: Mapping[str, float],
    limits: Limits,
) -> Quality:
    """`alone_px` is a camera's error with the board's poses fitted to it alone."""
    problems = [
        f"Camera '{name}' fits to {camera.rms_px:.2f} px, over the limit of "
        f"{limits.px(name):g} px. {_remedy(camera.rms_px or 0, alone_px.get(name))}"
        for name, camera in cameras.items()
        if (camera.rms_px or 0) > limits.px(name)
    ]
    problems += [
        f"Arm '{name}' misses the board by {arm.error_mm:.1f} mm and {arm.error_deg:.1f}° on "
        f"poses that the fit did not use, over the limit of {limits.arm_mm:g} mm or "
        f"{limits.arm_deg:g}°. See that its model and the board's printed size are right, "
        "and that nothing is loose."
        for name, arm in arms.items()
        if (arm.error_mm or 0) > limits.arm_mm or (arm.error_deg or 0) > limits.arm_deg
    ]
    warnings = [
        f"The focal length of camera '{name}' is known only to {doubt:.1%}. "
        "More views, closer and more tilted, would improve it."
        for name, doubt in focal_doubts.items()
        if doubt > VAGUE_FOCAL
    ]
    return Quality(
        verdict="fail" if problems else "pass",
        limit_px=limits.reprojection_px,
        problems=tuple(problems),
        warnings=tuple(warnings),
    )


def _remedy(rms_px: float, alone_px: float | None) -> str:
    if alone_px is None or alone_px > BETTER_ALONE * rms_px:
        return "Use a flat, stiff, sharp board, and move it slowly."
    return (
        f"Alone it fits to {alone_px:.2f} px, so the cameras disagree on where the board was. "
        "See that their pictures are of the same instants, and that no camera moved meanwhile."
    )
