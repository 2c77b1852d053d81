"""The status, as lines of text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rigd.daemon.logs import one_line
from rigd.shift.gestures import how_to_restore

if TYPE_CHECKING:
    from rigd.shift.status_types import CameraStatus, JudgedTake, Status, UnjudgedTake


def status_lines(status: Status) -> list[str]:
    return [one_line(line) for line in _lines(status)]


def skew_text(camera: CameraStatus) -> str:
    if camera["skew_ms"] is None or camera["interval_ms"] is None:
        return f"skew unknown ({camera['reason']})"
    low_ms, high_ms = camera["interval_ms"]
    return f"skew {camera['skew_ms']:+.1f} ±{(high_ms - low_ms) / 2:.1f} ms, {camera['verdict']}"


def verdict_text(episode: JudgedTake | UnjudgedTake) -> str:
    if episode["saved"] is None:
        return episode["problem"] or "Being judged."
    if episode["saved"]:
        unlabelled = "Saved with no outcome, so no export includes it. Give one: `rigd label`."
        return f"Saved, as a {episode['outcome']}." if episode["outcome"] else unlabelled
    if episode["termination"] == "discarded":
        return f"Discarded. {how_to_restore(episode['id'])}"
    return f"Refused. {episode['reason']}"


def _lines(status: Status) -> Iterator[str]:
    shift, take, check = status["shift"], status["take"], status["check"]
    operator = f", operator {shift['operator']}" if shift else ""
    yield f"{status['state'].upper()}  {status['station']}{operator}"
    if status["state"] == "idle":
        yield "Start a shift: `rigd shift start --operator NAME`."
    if take:
        yield f"Take {take['id']}, {take['elapsed_s']:.0f} s"
        yield from [f"Stop: this take is lost. {take['lost']}"] if take["lost"] else []
    if check and check["prompt"]:
        yield f"{check['prompt']['text']} ({check['prompt']['progress']:.0%})"
    yield from status["reasons"]
    if status["task"]:
        yield f"Task: {status['task']}"
    elif shift:
        yield "No task, so takes are flagged. Give one: `rigd start --task TEXT`."
    if card := status["card"]:
        yield from (f"  {factor}: {level}" for factor, level in card["variation"].items())
        target = f" of {card['target']}" if card["target"] else ""
        yield f"Card {card['id']}: {card['done']}{target} done"
    yield ""
    width = max(map(len, status["streams"]), default=0)
    for name, stream in sorted(status["streams"].items(), key=lambda item: item[1]["kind"]):
        rate = f"{stream['rate_hz'] or 0:6.1f} Hz" if stream["flowing"] else "   silent"
        skew = skew_text(status["cameras"][name]) if name in status["cameras"] else ""
        yield f"{name:{width}} {rate} {stream['dropped']:5} dropped  {skew}".rstrip()
    for arm, motion in status["arms"].items():
        yield from [] if motion["lag_ms"] is None else [f"{arm} lags by {motion['lag_ms']:.0f} ms"]
    yield f"{status['disk']['free_gb']:g} GB free"
    for episode in status["episodes"][-1:]:
        yield from ("", f"Last take {episode['id']}: {verdict_text(episode)}")
    yield from (f"Warning: {warning}" for warning in status["warnings"])
