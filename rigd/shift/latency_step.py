"""The step of the shift check that learns the rig, and measures each camera's latency with it."""

from collections.abc import Mapping

from pydantic import BaseModel

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.shift.check_validity import is_state
from rigd.shift.health import LEARNER, Health
from rigd.shift.reports import SECOND_NS, CameraReport, Learning, Prompt
from rigd.timing.results import Skew, half_width_ms, random_ms
from rigd.timing.rig.learned import CameraModel, LearnedCamera

PATIENCE_NS = 60 * SECOND_NS
LEARNING_PATIENCE_NS = 120 * SECOND_NS  # If only a fit is awaited, as on a slow computer.
LAST_RESTART_NS = 40 * SECOND_NS
MAX_LEARNER_DEATHS = 2  # After that, the rigid model is taken for their cause.
# Shares of the limit: for the error that more motion lessens, and for the whole half-width.
PRECISION_SHARE, WHOLE_SHARE = 1 / 3, 1 / 2
MOVE = "Move every joint both ways, with slow moves and quick ones"
SEES_NONE = "for a camera that sees none, set check.sync_event or declare its latency_ms."
UNFINISHED = "Learning the rig did not finish. The daemon's log may say why."


class LearnOrder(BaseModel):
    """Asks for one camera's rig to be learned."""

    learner: str  # The process that is to do it.
    since_ns: int  # From when its stamps and the joints' have been steady.
    near_ms: int | None = None  # Its skew, as measured with nothing learned.
    followed_arms: tuple[str, ...] = ()
    start: CameraModel | None = None  # From its last check.
    tries_model: bool = True


class LatencyStep:
    """Measures each camera's latency, while the operator moves the arms.

    The monitor finds it roughly, and a learner then learns the rig from the same motion. Stamps
    that are off give a latency that is narrow and wrong, so what was measured while a clock was
    over its limit is never accepted.
    """

    part: CheckPart = "latency"

    def __init__(
        self,
        station: Station,
        health: Health,
        applied_ms: Mapping[str, float],
        starts: Mapping[str, CameraModel],
    ) -> None:
        self.subjects = list(applied_ms)
        self.prompt = Prompt(activity="wave", text=f"{MOVE}.")
        # By camera. A fit takes seconds, so cameras are learned side by side, one to a core.
        self.learners = {c: f"{LEARNER}{1 + n % health.cores}" for n, c in enumerate(applied_ms)}
        self.orders: dict[str, LearnOrder] = {}
        self.learned: dict[str, LearnedCamera] = {}  # What its results were measured with.
        self._limits_ms = {camera: station.rules.limit("skew", camera) for camera in applied_ms}
        self._health = health
        self._applied_ms = applied_ms
        self._starts = starts
        self._rules = station.rules
        health.learners, health.learner_deaths = {}, 0  # Each step has learners of its own.
        self._began_ns: int | None = None
        self._spoiled: dict[str, str] = {}  # Why each camera's measurement cannot be trusted.

    def restarts(self, now_ns: int) -> bool:
        """Whether the clocks have just recovered, so that the measurement begins again."""
        is_early = self._began_ns is not None and now_ns - self._began_ns < LAST_RESTART_NS
        if self._spoiled and is_early and not self._clock_faults():
            self._spoiled = {}
            return True
        return False

    def update(self, since_ns: int, now_ns: int) -> list[CheckResult] | None:
        self._began_ns = self._began_ns or since_ns
        self._spoiled |= self._clock_faults()
        rough = {camera: self._rough(camera, since_ns) for camera in self.subjects}
        self.orders = {
            camera: order for camera in self.subjects if (order := self._order(camera, since_ns))
        }
        waiting = [camera for camera in self.subjects if not self._learning(camera).is_settled]
        is_overdue = any(
            each.is_ready and not each.learned for each in map(self._learning, waiting)
        )
        patience_ns = LEARNING_PATIENCE_NS if is_overdue else PATIENCE_NS
        if (waiting or self._spoiled) and now_ns - self._began_ns < patience_ns:
            progress = sum(self._learning(camera).progress for camera in rough) / len(rough)
            self.prompt = Prompt(activity="wave", text=self._text(waiting), progress=progress)
            return None
        return [self._result(camera, skew) for camera, skew in rough.items()]

    def _text(self, waiting: list[str]) -> str:
        if self._spoiled:
            return f"Waiting, since {next(iter(self._spoiled.values()))}"
        if all(self._learning(camera).is_ready for camera in waiting):
            return "Keep moving the arms, while the rig is learned."
        lacking = (learner.lacking for learner in self._health.learners.values())
        return next(filter(None, lacking), f"{MOVE}, in view of: {', '.join(waiting)}.")

    def _clock_faults(self) -> dict[str, str]:
        faults: dict[str, str] = {}
        for name, report in self._health.streams.items():
            error_ms, limit_ms = report.clock_error_ms, self._rules.limit("clock", name)
            if error_ms > limit_ms and self._rules.effect("clock", name) == "refuse":
                why = (
                    f"the times of {name} may be {error_ms:.0f} ms off, and the limit is "
                    f"{limit_ms:g} ms. Check its connection and the load on the computer."
                )
                spoils_all = is_state(report.description)
                faults |= {camera: why for camera in self.subjects if spoils_all or camera == name}
        return faults

    def _monitored(self, camera: str, since_ns: int) -> CameraReport | None:
        monitor = self._health.monitor
        is_current = monitor and monitor.measuring_since_ns == since_ns
        return monitor.cameras.get(camera) if monitor and is_current else None

    def _rough(self, camera: str, since_ns: int) -> Skew:
        report = self._monitored(camera, since_ns)
        return (report and report.in_check) or Skew(reason="no_evidence")

    def _order(self, camera: str, since_ns: int) -> LearnOrder | None:
        """None while the picture does not follow the joints, since there is nothing to learn."""
        report, skew = self._monitored(camera, since_ns), self._rough(camera, since_ns)
        if report is None or skew.reason not in (None, "imprecise"):
            return None
        return LearnOrder(
            learner=self.learners[camera],
            since_ns=max(since_ns, report.steady_since_ns),
            near_ms=None if skew.skew_ms is None else round(skew.skew_ms),
            followed_arms=skew.followed_arms,
            start=self._starts.get(camera),
            tries_model=self._health.learner_deaths < MAX_LEARNER_DEATHS,
        )

    def _learning(self, camera: str) -> Learning:
        order, learner = self.orders.get(camera), self._health.learners.get(self.learners[camera])
        learning = learner.cameras.get(camera) if learner else None
        return (
            learning if learning and order and learning.since_ns == order.since_ns else Learning()
        )

    def _result(self, camera: str, rough: Skew) -> CheckResult:
        limit_ms, spoiled = self._limits_ms[camera], self._spoiled.get(camera)
        learning = self._learning(camera)
        if learning.learned and learning.skew.interval_ms:
            skew, learned = learning.skew, learning.learned
        else:
            skew, learned = rough, LearnedCamera(why_no_model=UNFINISHED)
        if half_width_ms(skew) <= limit_ms and not spoiled:
            self.learned[camera] = learned
            return latency_result(camera, skew, self._applied_ms[camera], limit_ms, learned)
        remedy = spoiled or _remedy(skew, limit_ms, learned)
        return CheckResult(
            part="latency",
            subject=camera,
            verdict="fail",
            message=f"The latency of camera {camera} was not found: {remedy}",
            figures={"reason": "clock" if spoiled else skew.reason},
        )


def latency_result(
    camera: str,
    skew: Skew,
    applied_ms: float,
    limit_ms: float,
    learned: LearnedCamera | None = None,
) -> CheckResult:
    """A passed latency check, from the skew that remained with `applied_ms` subtracted."""
    assert skew.skew_ms is not None and skew.interval_ms is not None
    latency_ms, half_ms = round(applied_ms + skew.skew_ms, 2), half_width_ms(skew)
    found = f"Camera {camera} has a latency of {latency_ms:.1f} ±{half_ms:.1f} ms"
    message = f"{found}."
    if skew.method == "rigid":
        message = f"{found}, by a model of the rig."
    elif learned:
        message = f"{found}, with no model. {_why_no_model(learned)}"
    return CheckResult(
        part="latency",
        subject=camera,
        verdict="pass",
        message=message,
        warning=_warning(camera, skew, limit_ms, learned),
        figures={
            "latency_ms": latency_ms,
            "interval_ms": [round(applied_ms + end_ms, 2) for end_ms in skew.interval_ms],
            "systematic_ms": round(skew.systematic_ms, 2),
            "method": skew.method,
            "followed_arms": list(skew.followed_arms),
        },
    )


def _why_no_model(learned: LearnedCamera) -> str:
    return learned.why_no_model or "The model explains too little of what moves in its view."


def _warning(camera: str, skew: Skew, limit_ms: float, learned: LearnedCamera | None) -> str | None:
    vague = f"The latency of camera {camera} is known only to ±{half_width_ms(skew):.1f} ms."
    if learned and learned.why_no_model == UNFINISHED:
        return (
            f"The joints' play was not learned for camera {camera}, and may pass for latency. "
            f"Run `rigd shift check {camera}`."
        )
    if random_ms(skew) > limit_ms * PRECISION_SHARE:
        return f"{vague} More light, and faster arm motion in its view, would narrow it."
    if skew.systematic_ms > limit_ms * WHOLE_SHARE:
        cure = "Tighter joints" if skew.method == "rigid" else "A model of the arm"
        return f"{vague} The joints' play may pass for a delay. {cure} would narrow it."
    return None


def _remedy(skew: Skew, limit_ms: float, learned: LearnedCamera) -> str:
    if skew.change:
        return "it changed during the check. Give the camera a USB bus of its own, or a new cable."
    match skew.reason:
        case "no_evidence":
            return (
                "no pictures and joints came together on a steady clock. Check that both are "
                "flowing, and that the computer is not overloaded."
            )
        case "still":
            return (
                f"nothing moved in its view. Keep the arms moving where it sees them; {SEES_NONE}"
            )
        case "unexplained":
            return (
                f"its picture does not follow the joints. Point it at a follower arm; {SEES_NONE}"
            )
        case None if skew.systematic_ms > random_ms(skew):
            why = learned.why_no_model or ""
            return (
                f"the joints' play cannot be told from a delay to within {limit_ms:g} ms. Mix very "
                f"slow moves with quick ones, or use the webcam preset. {why}"
            ).strip()
        case _:
            return (
                f"it is not known to within {limit_ms:g} ms. Move faster and less regularly, "
                "add light, or use the webcam preset."
            )
