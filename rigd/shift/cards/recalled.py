"""Which takes are recalled or erased, told from the logs, so that no episode is opened."""

from bisect import bisect_right
from contextlib import suppress
from pathlib import Path

from rigd.episode.ids import ID_PATTERN, time_of
from rigd.errors import RigdError
from rigd.store.recalls import Recall, recalls_of
from rigd.store.stints import Stint, stints_in
from rigd.store.store import Store

ID_STEP_S = 0.000999  # An ID's time is cut to the millisecond.


class Recalled:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recalls: list[Recall] = []
        self._erased: set[str] = set()
        self._logs: dict[Path, tuple[int, list[Stint]]] = {}  # Each one's size, and its stints.
        self._stints: list[Stint] = []

    def read(self) -> bool:
        """Whether anything has changed."""
        before = self._recalls, self._erased, self._stints
        with suppress(RigdError):  # Every listing and export names the file.
            self._recalls = recalls_of(self._store)
        self._erased = {stone.stem for stone in (self._store.root / "tombstones").glob("*.json")}
        if self._recalls:
            self._read_shifts()
        return before != (self._recalls, self._erased, self._stints)

    def __contains__(self, episode_id: str) -> bool:
        if episode_id in self._erased:
            return True
        if not (self._recalls and ID_PATTERN.fullmatch(episode_id)):
            return False
        started_s = time_of(episode_id).timestamp()
        after = bisect_right(self._stints, started_s + ID_STEP_S, key=lambda s: s.started_s)
        facts = vars(self._stints[after - 1] if after else Stint()) | {"started_s": started_s}
        return any(recall.covers_take(facts) for recall in self._recalls)

    def _read_shifts(self) -> None:
        sizes = {log: log.stat().st_size for log in self._store.shifts.glob("[!.]*.jsonl")}
        if sizes != {log: size for log, (size, _) in self._logs.items()}:
            self._logs = {
                log: self._logs[log]
                if self._logs.get(log, (None,))[0] == size
                else (size, stints_in(log.read_bytes()))
                for log, size in sorted(sizes.items())
            }
            stints = (stint for _, stints in self._logs.values() for stint in stints)
            self._stints = sorted(stints, key=lambda stint: stint.started_s)
