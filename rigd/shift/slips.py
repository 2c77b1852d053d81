"""Follows each camera whose latency has slipped, until it has been measured again."""

from collections.abc import Mapping
from dataclasses import dataclass

from rigd.episode.meta import Latency
from rigd.gates.checks.skew import skew_verdict
from rigd.shift.check_validity import CheckValidity
from rigd.shift.health import Health
from rigd.shift.reports import SECOND_NS, Moment, Retiming
from rigd.shift.shift_log import Retimed, ShiftLog

LASTING_NS = 25 * SECOND_NS
# The finalizer needs three takes that agree, after the one in which the camera slipped.
PATIENCE_TAKES = 6
TOLD_NS = 120 * SECOND_NS  # How long the status tells of a new latency.
CHECK_IT = "Measure its latency again: `rigd shift check latency`."
CORRECT_IT = "Correct its latency_ms, or let the shift check measure it."


@dataclass
class _Slip:
    since_ns: int
    takes: int = 0  # That have been filed since.


class Slips:
    """Lets ordinary takes measure a slipped latency, and blocks recording only if they cannot."""

    def __init__(self, health: Health, shift_log: ShiftLog, validity: CheckValidity) -> None:
        self._health = health
        self._shift_log = shift_log
        self._validity = validity
        self._slips: dict[str, _Slip] = {}
        self._measured_ns: dict[str, int] = {}
        self._news: dict[str, tuple[int, str]] = {}  # By camera: when, and what was told.

    def update(self, now_ns: int) -> None:
        monitor = self._health.monitor
        # While the rig is being learned again, play passes for skew.
        cameras = monitor.cameras if monitor and not monitor.measuring_since_ns else {}
        for camera, report in cameras.items():
            if report.since_ns < self._measured_ns.get(camera, 0):
                continue  # It still has the old latency in it.
            if skew_verdict(report.live, self._validity.rules.limit("skew", camera)) == "fail":
                self._slips.setdefault(camera, _Slip(now_ns))
            elif report.live.skew_ms is not None:
                self._slips.pop(camera, None)

    def take_filed(self) -> None:
        for slip in self._slips.values():
            slip.takes += 1

    def measured(self, camera: str, now_ns: int, news: str | None = None) -> None:
        self._validity.confirm(camera, now_ns)
        self._measured_ns[camera] = now_ns
        self._slips.pop(camera, None)
        self._news.pop(camera, None)
        if news:
            self._news[camera] = (now_ns, news)

    def retimed(self, told: Mapping[str, bool | None], now: Moment) -> list[Retimed]:
        """An entry for each camera whose takes have measured a new latency.

        `told` says of recent takes whether the operator heard them saved, or is None if not yet.
        """
        return [
            Retimed(
                at=now.wall,
                camera=camera,
                latency=_retimed(self._validity.latency(camera), retiming, now),
                takes=retiming.takes,
                message=_message(camera, self._validity.latency(camera), retiming, told),
            )
            for camera, retiming in self._retimings().items()
        ]

    def slipped(self, now_ns: int) -> list[str]:
        """The cameras whose latency is known to be wrong."""
        lasting = [c for c, slip in self._slips.items() if now_ns - slip.since_ns > LASTING_NS]
        return [
            camera
            for camera in dict.fromkeys([*lasting, *self._unsteady()])
            if self._validity.rules.effect("skew", camera) == "refuse"
        ]

    def failures(self, now_ns: int) -> list[str]:
        """A sentence for each slip that takes will not mend."""
        failures, unsteady = [], self._unsteady()
        for camera in self.slipped(now_ns):
            if not self._is_mending(camera) or camera in unsteady:
                fix = CHECK_IT if ("latency", camera) in self._validity.required else CORRECT_IT
                why = f"The skew of camera {camera} stays over the limit. {fix}"
                failures.append(unsteady.get(camera, why))
        return failures

    def warnings(self, now_ns: int) -> list[str]:
        news = [text for told_ns, text in self._news.values() if now_ns - told_ns < TOLD_NS]
        return news + [
            f"Camera {camera} has slipped. Go on recording: a few takes will measure its latency "
            "again, and are then corrected. `rigd shift check latency` does that at once."
            for camera in self._slips
            if self._is_mending(camera) and camera not in self._unsteady()
        ]

    def _is_measured(self, camera: str) -> bool:
        checked = self._shift_log.checks.get(("latency", camera))
        is_required = ("latency", camera) in self._validity.required
        return is_required and checked is not None and checked.result.verdict == "pass"

    def _is_mending(self, camera: str) -> bool:
        takes = self._slips[camera].takes if camera in self._slips else 0
        return self._is_measured(camera) and (takes < PATIENCE_TAKES or camera in self._retimings())

    def _unsteady(self) -> dict[str, str]:
        """Only of cameras that a check would mend, since no take can while it blocks."""
        reported = self._health.finalizer.unsteady if self._health.finalizer else {}
        return {camera: why for camera, why in reported.items() if self._is_measured(camera)}

    def _retimings(self) -> dict[str, Retiming]:
        """Those that replace a latency in force. A later check, or a reopening, outdates one."""
        reported = self._health.finalizer.retimings if self._health.finalizer else {}
        return {
            camera: retiming
            for camera, retiming in reported.items()
            if self._is_measured(camera)
            and (latency := self._validity.latency(camera)).measured_at == retiming.replaces
            and retiming.opened_ns in (None, latency.opened_ns)
        }


def _retimed(latency: Latency, retiming: Retiming, now: Moment) -> Latency:
    low_ms, high_ms = retiming.interval_ms
    changes = {
        "latency_ms": round(retiming.latency_ms, 2),
        "interval_ms": (round(low_ms, 2), round(high_ms, 2)),
        "confirmed": True,
        "measured_at": now.wall,
        "from_takes": len(retiming.takes),
    }
    return latency.model_copy(update=changes)


def _message(
    camera: str, latency: Latency, retiming: Retiming, told: Mapping[str, bool | None]
) -> str:
    slip_ms = retiming.latency_ms - latency.latency_ms
    sentences = [
        f"Camera {camera} slipped {abs(slip_ms):.0f} ms {'later' if slip_ms > 0 else 'earlier'}.",
        f"Its latency is now {retiming.latency_ms:.1f} ms, and the takes since were corrected.",
    ]
    if rescued := sum(told.get(take, False) is False for take in retiming.rescued):
        sentences.append(f"{_takes(rescued, 'refused')} now saved.")
    if refused := sum(told.get(take, True) is True for take in retiming.refused):
        sentences.append(f"{_takes(refused, 'saved')} now refused.")
    return " ".join(sentences)


def _takes(count: int, kind: str) -> str:
    return f"One {kind} take is" if count == 1 else f"{count} {kind} takes are"
