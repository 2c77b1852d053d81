"""A check's limits and its result."""

from typing import Literal, Self

from pydantic import BaseModel

from rigd_calib.model import Verdict

Cause = Literal[
    "moved",
    "suspect",
    "lens",
    "swapped",
    "replaced",
    "resolution",
    "reprojection",
    "board",
    "kinematics",
    "arm",
    "too_few_views",
    "no_pose",
]

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unknown", "pass")


class Limits(BaseModel, frozen=True):
    reprojection_px: float = 0.5
    camera_px: dict[str, float] = {}  # The cameras that have a limit of their own.
    excused: frozenset[str] = frozenset()  # Those that a check does not fail for being over it.
    # A fixed camera has moved if its motion is beyond one of these and beyond its uncertainty.
    moved_mm: float = 1.0  # With the board up to 0.8 m away, and in proportion beyond.
    moved_deg: float = 0.1
    # Through an arm the limits follow the error that its solve measured, up to these.
    arm_mm: float = 15.0
    arm_deg: float = 2.0

    def px(self, camera: str) -> float:
        return self.camera_px.get(camera, self.reprojection_px)

    def fails(self, camera: str, error_px: float) -> bool:
        return error_px > self.px(camera) and camera not in self.excused


class Finding(BaseModel, frozen=True):
    """A check's verdict on one camera or one arm's base, with its cause and figures."""

    verdict: Verdict = "pass"
    cause: Cause | None = None
    message: str = ""
    reprojection_px: float | None = None
    moved_mm: float | None = None
    moved_deg: float | None = None
    views: int = 0

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def judged(self, verdict: Verdict, cause: Cause, message: str) -> Self:
        return self.changed(verdict=verdict, cause=cause, message=message)

    @property
    def motion(self) -> str:
        return f"{self.moved_mm:.1f} mm and {self.moved_deg:.2f}°"


class Report(BaseModel, frozen=True):
    verdict: Verdict
    moved: list[str]
    suspects: list[str]
    message: str
    cameras: dict[str, Finding]
    arms: dict[str, Finding] = {}

    @classmethod
    def of(cls, cameras: dict[str, Finding], arms: dict[str, Finding]) -> "Report":
        findings = [*cameras.values(), *arms.values()]
        messages = dict.fromkeys(finding.message for finding in findings if finding.message)
        return cls(
            verdict=min((finding.verdict for finding in findings), key=_WORST_FIRST.index),
            moved=[name for name, f in cameras.items() if f.cause in ("moved", "lens", "swapped")],
            suspects=[name for name, f in cameras.items() if f.cause == "suspect"],
            message=" ".join(messages) or "No camera has moved.",
            cameras=cameras,
            arms=arms,
        )
