"""Writes one device's part of each take to its journal, and keeps recent samples for the next."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rigd.episode.journal import BackgroundJournal
from rigd.episode.records import MARGIN_NS, Packet, StreamRecord, TakeSpan, incident_record
from rigd.episode.rows import Rows
from rigd.gates.recording import Incident
from rigd_drivers.streams import Stream

# A take starts at the pedal's press, which is known to be a tap only at its release.
RING_NS = 1_200_000_000
LATE_NS = 3_000_000_000  # How long after a take's end its samples are waited for.


class PictureEncoder(Protocol):
    @property
    def codec(self) -> str: ...

    def encode(self, pixels: NDArray[Any], /) -> list[Packet]: ...


@dataclass(frozen=True)
class Batch:
    """Joint or signal rows, or one picture."""

    stream: Stream
    rows: Rows
    pixels: NDArray[Any] | None = None

    @property
    def margin_ns(self) -> int:
        return MARGIN_NS if self.pixels is None else 0


class Recorder:
    def __init__(
        self,
        open_journal: Callable[[str], BackgroundJournal],
        new_encoder: Callable[[Stream], PictureEncoder],
    ) -> None:
        self._open_journal = open_journal
        self._new_encoder = new_encoder
        self._rings: dict[str, deque[Batch]] = {}
        self._incidents: deque[Incident] = deque(maxlen=64)
        self._takes: dict[str, _TakeJournal] = {}  # Those that still get samples.
        self._journals: dict[str, BackgroundJournal] = {}

    @property
    def finished(self) -> dict[str, str | None]:
        """The takes whose journal is closed, each with what cut it short, or None."""
        return {key: journal.problem for key, journal in self._journals.items() if journal.is_done}

    def follow(self, spans: Sequence[TakeSpan], now_ns: int) -> None:
        """Open, end and close takes, so that they match those that the supervisor lists."""
        listed = {span.id for span in spans}
        for span in spans:
            if take := self._takes.get(span.id):
                take.span = span
            elif span.id not in self._journals:
                self._open(span)
        for key, take in list(self._takes.items()):
            if key not in listed or take.journal.problem or take.is_over(self._rings, now_ns):
                self._takes.pop(key).journal.end(take.counters)
        self._journals = {key: journal for key, journal in self._journals.items() if key in listed}

    def add(self, batch: Batch) -> None:
        ring = self._rings.setdefault(batch.stream.name, deque())
        ring.append(batch)
        # By arrival, which a wild device stamp cannot disturb.
        oldest_ns = batch.rows.columns["host_ns"][-1] - RING_NS - batch.margin_ns
        while ring[0].rows.columns["host_ns"][-1] < oldest_ns:
            ring.popleft()
        for take in self._takes.values():
            take.add(batch)

    def note(self, incident: Incident) -> None:
        self._incidents.append(incident)
        for take in self._takes.values():
            take.note(incident)

    def count(self, counter: str, amount: int = 1) -> None:
        for take in self._takes.values():
            take.counters[counter] += amount

    def forget(self, stream: str) -> None:
        """Drop a stream's recent rows, whose source no longer holds."""
        self._rings.get(stream, deque()).clear()

    def shift(self, stream: str, by_ns: int) -> None:
        """Give a stream's recent rows its new latency, since a take may yet begin among them."""
        ring = self._rings.get(stream, deque())
        for index, batch in enumerate(list(ring)):
            columns = batch.rows.columns | {"time_ns": batch.rows.time_ns + by_ns}
            ring[index] = replace(batch, rows=replace(batch.rows, columns=columns))

    def _open(self, span: TakeSpan) -> None:
        journal = self._journals[span.id] = self._open_journal(span.id)
        take = self._takes[span.id] = _TakeJournal(span, journal, self._new_encoder)
        for incident in self._incidents:
            take.note(incident)
        for ring in self._rings.values():
            for batch in ring:
                take.add(batch)


class _TakeJournal:
    """Picks the rows and incidents that belong to one take, encodes them, and journals them."""

    def __init__(
        self,
        span: TakeSpan,
        journal: BackgroundJournal,
        new_encoder: Callable[[Stream], PictureEncoder],
    ) -> None:
        self.span = span
        self.journal = journal
        self.counters: Counter[str] = Counter()
        self._new_encoder = new_encoder
        self._streams: dict[str, Stream] = {}
        self._encoders: dict[str, PictureEncoder] = {}

    def add(self, batch: Batch) -> None:
        stream, rows = batch.stream, batch.rows
        if stream.name not in self._streams:
            # From the first row on, all are kept: one whose time goes backwards is evidence.
            inside = np.flatnonzero(rows.time_ns >= self.span.start_ns - batch.margin_ns)
            if not len(inside):
                return
            rows = rows.select(slice(inside[0], None))
        if self.span.is_past(int(rows.time_ns.min()) - batch.margin_ns):
            return
        if stream is not self._streams.get(stream.name):
            self._describe(batch)
        record = rows.pack()
        if batch.pixels is not None:
            record["packets"] = self._encoders[stream.name].encode(batch.pixels)
        self.journal.append(record)

    def note(self, incident: Incident) -> None:
        if incident.time_ns >= self.span.start_ns and not self.span.is_past(incident.time_ns):
            self.journal.append(incident_record(incident))

    def is_over(self, rings: Mapping[str, deque[Batch]], now_ns: int) -> bool:
        """Whether every stream has passed the take's end, or has been waited for long enough."""
        if self.span.is_past(now_ns - LATE_NS):
            return True
        flowing = [ring for name, ring in rings.items() if name in self._streams]
        return bool(flowing) and all(
            ring and self.span.is_past(ring[-1].rows.time_ns[-1] - ring[-1].margin_ns)
            for ring in flowing
        )

    def _describe(self, batch: Batch) -> None:
        stream = self._streams[batch.stream.name] = batch.stream
        record: StreamRecord = {"type": "stream", "stream": stream.model_dump(mode="json")}
        if batch.pixels is not None:
            self._encoders[stream.name] = self._new_encoder(stream)
            record["codec"] = self._encoders[stream.name].codec
        self.journal.append(record)
