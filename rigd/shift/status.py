"""Builds the station's status from the state machine."""

from collections.abc import Iterator, Mapping
from typing import cast

from rigd.config.station import Station
from rigd.errors import did_you_mean
from rigd.gates.checks.skew import skew_verdict
from rigd.gates.rules import GateTables
from rigd.shift.cards.card import fill
from rigd.shift.health import GB
from rigd.shift.machine import StateMachine
from rigd.shift.reports import SECOND_NS
from rigd.shift.rows_limit import RowsLimit
from rigd.shift.status_types import (
    CameraStatus,
    CardStatus,
    CheckStatus,
    EndedTake,
    JudgedTake,
    PromptStatus,
    ResultStatus,
    ShiftStatus,
    Status,
    UnjudgedTake,
)
from rigd.shift.steps import disk_hours
from rigd.shift.takes import Take
from rigd.shift.tasks import Tasks
from rigd.timing.results import Skew
from rigd_drivers.streams import JointStream, Stream


def status_of(machine: StateMachine) -> Status:
    health, now_ns, take = machine.health, machine.now.station_ns, machine.takes.current
    ended = machine.takes.in_phase("closing", "filing", "filed")
    rows_limit = RowsLimit(machine.station, health, now_ns)
    return {
        "state": machine.state,
        "reasons": machine.reasons,
        "warnings": [
            *filter(None, (each.problem for each in machine.takes.in_phase("filing"))),
            *health.warnings(),
            *machine.shifts.warnings(machine.now),
            *machine.tasks.warnings(),
            *filter(None, [rows_limit.warning(machine.tasks.time_limit_s)]),
            *_unknown_names(machine.station, machine.tasks.gates, health.descriptions),
        ],
        "station": machine.station.name,
        "shift": _shift(machine),
        "check": _check(machine),
        "check_is_due": machine.is_check_due,
        "task": machine.tasks.instruction,
        "card": _card(machine.tasks),
        "cards": list(machine.tasks.deck.cards) if machine.tasks.deck else [],
        "take": None
        if take is None
        else {
            "id": take.span.id,
            "elapsed_s": round((now_ns - take.span.start_ns) / SECOND_NS, 1),
            "time_limit_s": take.time_limit_ns / SECOND_NS,
            "lost": take.lost,
        },
        "awaits_label": machine.takes.awaits_label,
        "episodes": [_episode(machine, take) for take in ended],
        "cameras": {name: _camera(machine, name) for name in machine.station.camera_streams},
        "arms": {
            arm: {"lag_ms": _rounded(lag_ms)}
            for arm, lag_ms in (health.monitor.lags_ms if health.monitor else {}).items()
        },
        "streams": {
            name: {
                "kind": stream.description.kind,
                "flowing": health.is_flowing(name, now_ns),
                "rate_hz": _rounded(stream.rate_hz),
                "declared_rate_hz": stream.description.rate_hz,
                "dropped": stream.dropped,
                "clock_source": stream.description.clock_source,
            }
            for name, stream in health.streams.items()
        },
        "counters": {"rigd": dict(health.counters)}
        | {name: report.counters for name, report in health.devices.items()},
        "disk": {
            "free_gb": round(health.free_bytes / GB, 1),
            "hours_left": _rounded(disk_hours(machine.station, health)),
        },
        "processes": health.pids,
        "announcements": list(machine.announcer.recent),
    }


def _shift(machine: StateMachine) -> ShiftStatus | None:
    shift, revision = machine.shifts.log.shift, machine.shifts.log.revision
    if shift is None:
        return None
    return {
        "id": shift.shift,
        "operator": shift.operator,
        "held_out": shift.held_out,
        "rig_revision": revision.number if revision else None,
        "unexplained_changes": list(revision.changes) if revision and not revision.reason else [],
    }


def _card(tasks: Tasks) -> CardStatus | None:
    dealt, deck = tasks.dealt, tasks.deck
    if dealt is None or deck is None:
        return None
    return {
        "id": dealt.card.id,
        "instruction": dealt.instruction,
        "success": dealt.fill(dealt.card.success),
        "reset_steps": [
            {
                "text": fill(step.text, dealt.deal.variation),
                "photo": step.photo and str(deck.photo(step.photo)),
                "camera": step.camera,
                "zones": [{"name": name, "polygon": zone} for name, zone in step.zones.items()],
            }
            for step in dealt.card.steps_for(dealt.deal.variation)
        ],
        "variation": dealt.deal.variation,
        "done": tasks.done(dealt.card),
        "target": dealt.card.quota,
    }


def _check(machine: StateMachine) -> CheckStatus | None:
    check = machine.shifts.latest_check
    if check is None:
        return None
    return {
        "began_ns": check.began_ns,
        "verdict": ("pass" if check.passed else "fail") if check.is_done else None,
        "part": check.step.part if check.step else None,
        "prompt": cast(PromptStatus, check.step.prompt.model_dump()) if check.step else None,
        "results": [cast(ResultStatus, result.model_dump(mode="json")) for result in check.results],
    }


def _episode(machine: StateMachine, take: Take) -> JudgedTake | UnjudgedTake:
    ended = EndedTake(id=take.span.id, outcome=take.outcome, termination=take.termination)
    if take.filed:
        return {**ended, **take.filed}
    return {**ended, "saved": None, "problem": take.problem or machine.health.write_problem}


def _camera(machine: StateMachine, name: str) -> CameraStatus:
    monitor, limit_ms = machine.health.monitor, machine.shifts.validity.rules.limit("skew", name)
    skew = monitor.cameras[name].live if monitor and name in monitor.cameras else None
    skew = skew or Skew(reason="no_evidence")
    verdict = skew_verdict(skew, limit_ms)
    latency = machine.shifts.validity.latency(name)
    return {
        "skew_ms": _rounded(skew.skew_ms),
        "interval_ms": [round(ms, 1) for ms in skew.interval_ms] if skew.interval_ms else None,
        "verdict": verdict,
        "reason": (skew.reason or "imprecise") if verdict == "unknown" else None,
        "limit_ms": limit_ms,
        "view": machine.shifts.view_of(name),
        "latency_ms": None if latency.source == "off" else latency.latency_ms,
    }


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 1)


def _unknown_names(
    station: Station, card_gates: GateTables, streams: Mapping[str, Stream]
) -> Iterator[str]:
    """Warnings on streams and arms that the station file or the card names, but no device has.

    They cannot be refused on loading, since a tap's names are known only as it runs.
    """
    if not streams.keys() >= set(station.required_streams):
        return
    for source, gates in (("The station file", station.gates), ("The task card", card_gates)):
        for gate, settings in gates.items():
            for name in sorted(settings.streams.keys() - streams.keys()):
                yield (
                    f"{source} has gates.{gate}.streams.{name}, but there is no such stream, so "
                    f"it changes nothing. {did_you_mean(name, streams)}"
                )
    arms = {stream.arm for stream in streams.values() if isinstance(stream, JointStream)}
    for name, camera in station.cameras.items():
        if arms and camera.arm and camera.arm not in arms:
            yield f"cameras.{name}.arm: No arm is '{camera.arm}'. {did_you_mean(camera.arm, arms)}"
