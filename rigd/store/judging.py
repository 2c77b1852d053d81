"""Judges one episode again, from its stored evidence and all that the logs say of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from rigd.episode.evidence import remaining, unconfirmed_problem
from rigd.episode.reader import EpisodeFile, correct_times
from rigd.errors import RefusedError
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.recording import Recording
from rigd.gates.rules import GateTables, Preset, Rules
from rigd.gates.verdict import Verdict
from rigd.store.index.loosened import loosened_checks, loosened_gates
from rigd.store.log import Entry, Rejudgement
from rigd.store.state import (
    current_state,
    labelled,
    on_verdict,
    rejudgements_of,
    timing_of,
    with_labels,
)
from rigd.store.take_skews import own_windows
from rigd.timing.estimate import estimate


@dataclass(frozen=True)
class Limits:
    """The preset and gate limits used to judge episodes again."""

    preset: Preset
    gates: GateTables
    cards: Mapping[str, GateTables]  # By ID. An episode of any other card keeps that card's own.
    dropped: tuple[str, ...] = ()  # Missing gates whose stored findings no longer count.


class _UsedLimits(BaseModel):
    """The limits of one verdict, as an episode or a rejudgement stores them."""

    preset: Preset = "standard"
    gates: GateTables = {}
    task_gates: GateTables = {}

    @property
    def rules(self) -> Rules:
        return Rules(self.preset, self.gates, self.task_gates)


def rejudged_rules(history: Sequence[Entry]) -> Rules | None:
    """The limits of an episode's latest rejudgement, if it has had one."""
    verdicts = rejudgements_of(history)
    return _UsedLimits.model_validate(verdicts[-1].limits).rules if verdicts else None


def rejudgement(
    episode: EpisodeFile,
    entries: Sequence[Entry],
    limits: Limits | None,
    why: str,
    plugin_gates: PluginGates,
    *,
    is_pending: bool = False,
) -> Rejudgement:
    """Judges an episode with its latest labels, and without `limits` under its latest limits.

    Nothing is measured anew. `is_pending` says that the last entry is yet to be written, with this
    verdict. It raises rather than admit an episode while a plugin does not load.
    """
    meta, fields = episode.recorded, episode.recorded.model_dump(mode="json")
    written = entries[:-1] if is_pending else entries
    with episode.damage_reported():
        state = current_state(fields, Verdict.model_validate(episode.verdict), None, written)
        if limits:
            card_gates = limits.cards.get(meta.card.id if meta.card else "", meta.task_gates)
            used = _UsedLimits(preset=limits.preset, gates=limits.gates, task_gates=card_gates)
        else:
            last = state.rejudgements[-1].limits if state.rejudgements else meta.configuration
            used = _UsedLimits.model_validate({"task_gates": meta.task_gates, **last})
    rules, previous = used.rules, state.verdict
    stored = [f for f in previous.gates if not (limits and f.name in limits.dropped)]
    latest = with_labels(fields, entries)
    correct_times(episode, latest["corrections"])
    faults = {camera: timing.fault for camera, timing in timing_of(entries).items() if timing.fault}
    recording = replace(labelled(what_remains(episode, rules), latest), run_faults=faults)
    verdict = judge(recording, rules, plugin_gates, stored)
    if verdict.saved and not previous.saved and plugin_gates.problems:
        broken = " ".join(plugin_gates.problems.values())
        raise RefusedError(f"{meta.id} stays refused until every gate can judge it. {broken}")
    return Rejudgement(
        why=why,
        verdict=verdict,
        previous=Verdict(saved=previous.saved, gates=(*previous.refusals, *previous.flags)),
        limits=used.model_dump(mode="json", exclude_unset=True),
        loosened=(*loosened_gates(rules, meta.streams), *loosened_checks(meta)),
        follows=len(on_verdict(written)),
    )


def what_remains(episode: EpisodeFile, rules: Rules) -> Recording:
    """An episode's recording, in which each corrected camera has the skew of its own windows.

    The stored skew borrowed from earlier windows, which may be from before the slip.
    """
    recording, meta = episode.recording, episode.recorded
    skews, session = dict(recording.skews), recording.session
    if not (session and recording.corrections_ms):
        return recording
    windows = own_windows(episode)
    for camera in recording.corrections_ms.keys() & skews.keys():
        own = estimate(windows[camera])
        if own.skew_ms is not None and not skews[camera].change:
            skews[camera] = remaining(own, recording.corrections_ms[camera])
    if session.check_problem in [*map(unconfirmed_problem, recording.corrections_ms)]:
        # The correction is that camera's latency. The problem named only the first in doubt.
        doubted = (
            unconfirmed_problem(camera)
            for camera, latency in meta.latencies.items()
            if not latency.confirmed and latency.followed_arms
            if camera not in recording.corrections_ms and rules.effect("skew", camera) == "refuse"
        )
        session = replace(session, check_problem=next(doubted, None))
    return replace(recording, skews=skews, session=session)


def judged_with(
    entry: Entry, episode: EpisodeFile, history: Sequence[Entry], why: str, gates: PluginGates
) -> Rejudgement:
    """The verdict that an episode would have with a new entry, under its latest limits."""
    return rejudgement(episode, [*history, entry], None, why, gates, is_pending=True)
