"""Gates on how a take began and ended, and on what befell it."""

import math
from collections.abc import Iterator

from rigd.gates.gate_input import GateInput, sentence
from rigd.gates.verdict import Finding


def complete(take: GateInput) -> Iterator[Finding]:
    check, session = take.check("complete"), take.recording.session
    termination = session.termination if session else None
    cuts = [incident for incident in take.recording.incidents if incident.kind == "cut_short"]
    if termination == "discarded":
        yield check.failed("The operator discarded the take. Record it again.")
    elif cuts:
        what = f"The {cuts[0].stream} stream" if cuts[0].stream else "The take"
        yield check.failed(f"{what} was cut short: {sentence(cuts[0].message)}")
    else:
        message = "The take was interrupted before it was stopped. Record it again."
        yield check.fail_if(termination == "interrupted", message)


def called_lost(take: GateInput, findings: list[Finding]) -> list[Finding]:
    """Fail `complete` if the operator was told to give up, though no other gate now objects."""
    session = take.recording.session
    if not (session and session.lost):
        return findings
    message = f"The take was called lost, so it may be unfinished: {sentence(session.lost)}"
    return [take.check("complete").failed(message), *(f for f in findings if f.name != "complete")]


def shift_check(take: GateInput) -> Iterator[Finding]:
    if session := take.recording.session:
        problem = sentence(session.check_problem or "")
        message = f"The shift check does not hold: {problem} Run `rigd shift check`."
        yield take.check("shift_check").fail_if(session.check_problem is not None, message)


def outcome(take: GateInput) -> Iterator[Finding]:
    if session := take.recording.session:
        message = "The take has no outcome, so no export includes it. Give one with `rigd label`."
        unlabelled = session.outcome is None and session.termination != "discarded"
        yield take.check("outcome").fail_if(unlabelled, message)


def task(take: GateInput) -> Iterator[Finding]:
    if session := take.recording.session:
        message = "The take has no instruction. Give one with `rigd label --task`."
        yield take.check("task").fail_if(not session.has_task, message)


def seam(take: GateInput) -> Iterator[Finding]:
    if seams := take.incidents(None, "seam", to_s=take.duration_s):
        yield take.check("seam").failed(
            f"The replay jumped to other footage{take.at(take.moment_s(seams[0].time_ns))}. "
            "Keep a take within one replayed episode."
        )


def camera_bumps(take: GateInput) -> Iterator[Finding]:
    """Only what the bump watch reported. Not every camera is watched, so silence is no pass."""
    for name, _ in take.streams("camera"):
        for kind in ("moved", "shaken"):
            if bumps := take.incidents(name, kind, from_s=-math.inf, to_s=take.duration_s):
                yield take.check(f"camera_{kind}", name).failed(sentence(bumps[0].message))


def duration(take: GateInput) -> Iterator[Finding]:
    shortest, longest = take.check("min_duration"), take.check("max_duration")
    length_s = take.duration_s
    lasts = f"The take lasts {length_s:.1f} s"
    yield shortest.fail_if(
        length_s < shortest.limit,
        f"{lasts}, under the {shortest.limit:g} s expected. Check that it holds the whole task.",
        length_s,
    )
    yield longest.at_most(
        length_s, f"{lasts}, over the {longest.limit:g} s expected. Check that it holds one task."
    )
