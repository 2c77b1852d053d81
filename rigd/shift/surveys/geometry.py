"""The geometry check: a board sweep and the cameras' backgrounds, against the calibration."""

from contextlib import suppress
from math import inf
from pathlib import Path

from rigd.config.station import Station, digest
from rigd.episode.durable import write_whole
from rigd.episode.meta import CheckResult
from rigd.shift.reports import SECOND_NS, Prompt
from rigd.shift.surveys.observations import Observations
from rigd.store.store import Store
from rigd_calib.arms.sightings import holding_arms, how_to_show
from rigd_calib.backdrop import drift_mm, make_backdrop
from rigd_calib.check import check
from rigd_calib.checks.messages import poor_fit
from rigd_calib.checks.through_arm import FLOOR_MM
from rigd_calib.diagnose import LiveDiagnosis
from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration
from rigd_calib.progress import progress
from rigd_calib.report import Finding, Limits, Report
from rigd_calib.sweep import Sweep

PATIENCE_NS = 75 * SECOND_NS
FIGURES = {"cause", "reprojection_px", "moved_mm", "moved_deg", "views"}


class Backdrops:
    """Keeps each fixed camera's background for as long as its calibration stands.

    A station that does not watch its backgrounds has none. A lost one stops no check.
    """

    def __init__(self, station: Station, calibration: Calibration) -> None:
        self._folder = Store(station.store_root).shifts / "views"
        self._calibration = calibration
        self._cameras = calibration.fixed_cameras if station.check.watch else {}

    def drifts_mm(self, sweep: Sweep) -> dict[str, float]:
        board, drifts = self._calibration.parsed_board(), {}
        for name in self._cameras.keys() & sweep.cameras.keys():
            with suppress(OSError):
                then = self._path(name).read_bytes()
                drifts[name] = drift_mm(then, board, self._cameras[name], sweep.cameras[name])
        return {name: mm for name, mm in drifts.items() if mm is not None}

    def keep(self, name: str, sweep: Sweep) -> None:
        """Save a camera's background, from a sweep in which it was where the calibration has it."""
        if name in self._cameras and (
            backdrop := make_backdrop(self._calibration.parsed_board(), sweep.cameras[name])
        ):
            with suppress(OSError):
                write_whole(self._path(name), backdrop)

    def _path(self, name: str) -> Path:
        geometry = digest(self._cameras[name].model_dump(mode="json"))
        return self._folder / name / "calibrated" / f"{geometry}.png"


def station_limits(station: Station) -> Limits:
    rules, cameras = station.rules, station.camera_streams
    return Limits(
        reprojection_px=rules.limit("reprojection"),
        camera_px={name: rules.limit("reprojection", name) for name in cameras},
        excused=frozenset(n for n in cameras if rules.effect("reprojection", n) != "refuse"),
    )


class GeometrySurvey:
    """Checks all calibrated cameras together, since they vouch for each other."""

    def __init__(self, station: Station, calibration: Calibration) -> None:
        cameras = {n: c for n, c in calibration.cameras.items() if n in station.camera_streams}
        self._name = calibration.content_hash
        self._calibration = calibration.model_copy(update={"cameras": cameras})
        self._limits = station_limits(station)
        self._rules = station.rules
        self._wrists = {name: arm for name in cameras if (arm := station.camera_streams[name].arm)}
        self._backdrops = Backdrops(station, self._calibration)
        self._diagnosis = LiveDiagnosis(calibration.parsed_board())
        self._advice: str | None = None
        self._on_table = False
        self._holding = holding_arms(self._calibration)
        first = how_to_show(None) if self._holding else "Pick up the board."
        self.prompt = self._prompt(first, 0, {})

    def update(self, seen: Observations, elapsed_ns: int) -> list[CheckResult] | None:
        cameras = self._calibration.cameras
        sweep = seen.sweep(cameras)
        try:
            if not self._is_enough(sweep) and elapsed_ns < PATIENCE_NS:
                return None
            report = self._check(sweep)
        except CalibError as error:
            failure = Finding(verdict="unknown", message=str(error))
            return [self._result(name, failure) for name in cameras]
        # A base that has moved spoils the pose of every camera against that arm.
        arm = next((finding for finding in report.arms.values() if finding.verdict != "pass"), None)
        findings = {n: _through(arm, f) if arm else f for n, f in report.cameras.items()}
        return [self._result(name, finding) for name, finding in findings.items()]

    def _check(self, sweep: Sweep) -> Report:
        if self._advice:
            raise CalibError(self._advice)
        drifts_mm = self._backdrops.drifts_mm(sweep)
        report = check(self._calibration, sweep, self._limits, drifts_mm, self._wrists)
        for name in report.cameras if report.verdict == "pass" else ():
            # One that still fits is kept, so that small moves cannot add up unseen.
            if drifts_mm.get(name, inf) > FLOOR_MM:
                self._backdrops.keep(name, sweep)
        return report

    def _is_enough(self, sweep: Sweep) -> bool:
        if len(sweep.cameras) < len(self._calibration.cameras):
            return False
        board = self._calibration.parsed_board()
        done = progress(board, sweep, self._wrists, holding=self._holding)
        self._on_table, self._advice = done.on_table, self._diagnosis.advice(sweep)
        coverage = {name: camera.cells for name, camera in done.cameras.items()}
        self.prompt = self._prompt(self._advice or done.hint, done.fraction, coverage)
        return done.enough

    def _prompt(self, text: str, share: float, coverage: dict[str, list[list[bool]]]) -> Prompt:
        return Prompt(
            activity="board_on_table" if self._on_table else "board_sweep",
            text=text,
            progress=share,
            board=self._calibration.board,
            coverage=coverage,
        )

    def _result(self, camera: str, finding: Finding) -> CheckResult:
        error = f" ({finding.reprojection_px:.2f} px)" if finding.reprojection_px else ""
        is_pass = finding.verdict == "pass"
        return CheckResult(
            part="geometry",
            subject=camera,
            verdict=finding.verdict,
            message=f"Camera {camera} agrees with its calibration{error}."
            if is_pass
            else finding.message,
            warning=self._warning(camera, finding) if is_pass else None,
            figures=finding.model_dump(mode="json", include=FIGURES) | {"calibration": self._name},
        )

    def _warning(self, camera: str, finding: Finding) -> str | None:
        error_px, messages = finding.reprojection_px or 0, [finding.message]
        is_flagged = self._rules.effect("reprojection", camera) == "flag"
        if is_flagged and error_px > self._limits.px(camera):
            messages.append(poor_fit(finding, camera, error_px, self._limits).message)
        return " ".join(filter(None, messages)) or None


def _through(arm: Finding, camera: Finding) -> Finding:
    """Fail a camera that passed, for its arm's fault.

    It keeps its own figures, or its history would show the arm's motion.
    """
    cause = "arm" if arm.cause == "moved" else arm.cause
    blamed = {"verdict": arm.verdict, "cause": cause, "message": arm.message}
    return camera.model_copy(update=blamed) if camera.verdict == "pass" else camera
