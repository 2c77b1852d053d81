"""Adds `camera_moved` to the results of the episodes, which it takes in their order."""

from collections import defaultdict

from rigd.audit.moves import MoveWatch
from rigd.audit.results import EpisodeAudit


class MovedCameras:
    def __init__(self) -> None:
        self._watches: defaultdict[str, MoveWatch] = defaultdict(MoveWatch)  # By station.
        self._checks: dict[str, str] = {}

    def add(self, audit: EpisodeAudit) -> EpisodeAudit:
        if (seen := audit.seen) is None:
            return audit
        # A move is no fault of an episode whose station was checked again after it.
        is_checked = self._checks.get(seen.station) != seen.check
        self._checks[seen.station] = seen.check
        gates, result = audit.result.gates, audit.result
        said = {each.stream for each in result.complaints if each.name == "camera_moved"}
        for found in self._watches[seen.station].add(seen.placements):
            effect = seen.effects[found.stream or ""]
            if found.stream not in said and effect != "none":
                finding = found.model_copy(update={"effect": "flag" if is_checked else effect})
                passed = ("camera_moved", found.stream)
                gates = finding, *(each for each in gates if (each.name, each.stream) != passed)
        gates = tuple(sorted(gates, key=lambda each: each.effect != "refuse"))
        saved = result.saved and all(each.effect != "refuse" for each in gates)
        changed = result.model_copy(update={"gates": gates, "saved": saved})
        return audit.model_copy(update={"result": changed, "seen": None})
