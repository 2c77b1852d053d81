"""Adds `camera_moved` to the results of the episodes, which it takes in their order."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from rigd.audit.moves import LATE_EPISODES, Move, MoveWatch
from rigd.audit.results import EpisodeAudit
from rigd.gates.verdict import Effect, Finding


@dataclass
class _Held:
    """A result that waits, since a later episode may prove that its camera had moved."""

    audit: EpisodeAudit
    station: str | None = None
    effects: Mapping[str, Effect] = field(default_factory=dict)  # By camera, of its move.

    def fail(self, move: Move) -> None:
        result, effect = self.audit.result, self.effects[move.camera]
        own = "camera_moved", move.camera
        if effect == "none" or own in ((each.name, each.stream) for each in result.complaints):
            return
        finding = Finding(
            name=own[0], stream=own[1], verdict="fail", effect=effect, message=move.message
        )
        gates = [finding, *(each for each in result.gates if (each.name, each.stream) != own)]
        gates.sort(key=lambda each: each.effect != "refuse")
        changes = {"gates": tuple(gates), "saved": result.saved and effect != "refuse"}
        self.audit = self.audit.model_copy(update={"result": result.model_copy(update=changes)})


def with_moves(audits: Iterable[EpisodeAudit]) -> Iterator[EpisodeAudit]:
    watches: defaultdict[str, MoveWatch] = defaultdict(MoveWatch)  # By station.
    checks: dict[str, str] = {}
    held: deque[_Held] = deque()
    for audit in audits:
        held.append(_Held(audit.model_copy(update={"seen": None})))
        if seen := audit.seen:
            # A move is no fault of an episode whose station was checked again after it.
            is_checked, checks[seen.station] = checks.get(seen.station) != seen.check, seen.check
            held[-1].station = seen.station
            held[-1].effects = {
                camera: "flag" if is_checked and effect == "refuse" else effect
                for camera, effect in seen.effects.items()
            }
            for move in watches[seen.station].add(seen.placements, is_checked):
                own = [e for e in held if e.station == seen.station and move.camera in e.effects]
                own[-1 - min(move.episodes_ago, len(own) - 1)].fail(move)
        if len(held) > LATE_EPISODES:
            yield held.popleft().audit
    yield from (each.audit for each in held)
