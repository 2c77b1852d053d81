"""Turns the tap's messages into streams and readings. It does no I/O and reads no clock."""

from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from rigd_drivers.device import Item
from rigd_drivers.samples import TWO_PUBLISHERS, Reading, Stamp, Trouble
from rigd_drivers.streams import Stream
from rigd_drivers.tap import messages
from rigd_drivers.tap.messages import (
    BadMessage,
    DescriptionMessage,
    PongMessage,
    SampleMessage,
    printable,
)

SECOND_NS = 1_000_000_000
LIVE_NS = 2_500_000_000  # A run has ended once it has missed two descriptions.
MAX_HELD_NS = 2 * SECOND_NS
MAX_STAMP_AGE_NS = 15 * SECOND_NS
MIN_STEP_NS = 1_000
MAX_HELD_SAMPLES = 2048
MAX_RUNS = 128
MAX_STREAMS = 256
MAX_DRIFT = 250e-6
ROUND_TRIPS_TO_SETTLE = 4
# For each connection, so that a flood costs the others nothing.
MAX_MESSAGES_A_SECOND = 20_000
MAX_BYTES_A_SECOND = 16 << 20
TOO_FAST = (
    f"its publisher sends over {MAX_MESSAGES_A_SECOND} messages or {MAX_BYTES_A_SECOND >> 20} MiB "
    "a second. Slow its loop, or send fewer values"
)


class RemoteClock:
    """The offset from another machine's clock to the station's, from round trips.

    A pong was stamped after its ping left and before it came back, which bounds the offset from
    both sides. Bounds loosen by the worst drift as they age, and the tightest of each side is kept.
    So the error is a guarantee, even when the two directions differ in delay.
    """

    def __init__(self) -> None:
        self._low_ns = self._high_ns = self._bounded_at_ns = 0
        self._round_trips = 0

    @property
    def settled(self) -> bool:
        return self._round_trips >= ROUND_TRIPS_TO_SETTLE

    def add_round_trip(self, ping_ns: int, pong_ns: int, back_ns: int) -> None:
        low_ns, high_ns = ping_ns - pong_ns, back_ns - pong_ns
        slack_ns = self._slack_ns(pong_ns)
        tight_low_ns = max(low_ns, self._low_ns - slack_ns)
        tight_high_ns = min(high_ns, self._high_ns + slack_ns)
        if self._round_trips and tight_low_ns <= tight_high_ns:
            low_ns, high_ns = tight_low_ns, tight_high_ns
        else:  # One of the clocks jumped, as in a suspend.
            self._round_trips = 0
        self._low_ns, self._high_ns, self._bounded_at_ns = low_ns, high_ns, pong_ns
        self._round_trips += 1

    def offset_and_error_ns(self, remote_ns: int) -> tuple[int, int]:
        error_ns = (self._high_ns - self._low_ns + 1) // 2 + self._slack_ns(remote_ns)
        return (self._low_ns + self._high_ns) // 2, error_ns

    def _slack_ns(self, remote_ns: int) -> int:
        return round(abs(remote_ns - self._bounded_at_ns) * MAX_DRIFT)


@dataclass(eq=False)
class _Run:
    """One start of one stream's publisher."""

    peer: bytes
    heard_ns: int
    description: DescriptionMessage | None = None
    # Samples and their arrivals, while the description or the clock is not known.
    held: deque[tuple[SampleMessage, int]] = field(default_factory=deque)
    span_ns: tuple[int, int] | None = None  # Station times of its first and latest samples.
    latest_own_ns: int = 0  # The latest sample on the publisher's clock.

    def overlaps(self, other: "_Run") -> bool:
        if self.span_ns is None or other.span_ns is None:
            return False
        return self.span_ns[0] <= other.span_ns[1] and other.span_ns[0] <= self.span_ns[1]


@dataclass
class _LastDelivery:
    """What was last delivered under one stream's name."""

    run: _Run | None = None
    described: Stream | None = None
    latest_ns: int = 0
    complained_ns: int | None = None


class Receiver:
    """Tracks the tap's publishers, and passes on one for each stream."""

    def __init__(self, station_clock: str) -> None:
        self._station_clock = station_clock
        self._runs: dict[str, dict[str, _Run]] = {}
        self._last_deliveries: dict[str, _LastDelivery] = {}
        self._clocks: dict[str, RemoteClock] = {}
        self._second = 0
        self._message_counts = Counter[bytes]()  # In this second, by connection,
        self._byte_counts = Counter[bytes]()  # and their sizes.

    def receive(self, peer: bytes, payload: bytes, now_ns: int) -> list[Item]:
        if now_ns // SECOND_NS != self._second:
            self._second = now_ns // SECOND_NS
            self._message_counts, self._byte_counts = Counter(), Counter()
        if self._is_flooding(peer):
            return []
        self._message_counts[peer] += 1
        # More is never read.
        self._byte_counts[peer] += min(len(payload), messages.MAX_MESSAGE_BYTES)
        if self._is_flooding(peer):
            return [dropped(BadMessage(TOO_FAST, "too_fast"))]
        try:
            message = messages.parse(payload)
            if isinstance(message, PongMessage):
                self._on_pong(message, now_ns)
                return []
            run = self._run_of(message, peer, now_ns)
        except BadMessage as error:
            return [dropped(error)]
        items: list[Item] = []
        if isinstance(message, DescriptionMessage):
            items += self._on_description(run, message)
        else:
            run.held.append((message, now_ns))
        return items + self._release(run, now_ns)

    def tick(self, now_ns: int) -> list[Item]:
        """Release what was held, and forget the publishers that have gone."""
        items: list[Item] = []
        for runs in self._runs.values():
            for key, run in list(runs.items()):
                items += self._release(run, now_ns)
                if now_ns - run.heard_ns > LIVE_NS:
                    del runs[key]
        in_use = {run.description.clock for run in self._all_runs() if run.description}
        self._runs = {stream: runs for stream, runs in self._runs.items() if runs}
        self._clocks = {name: clock for name, clock in self._clocks.items() if name in in_use}
        return items

    def peers_to_ping(self) -> set[bytes]:
        return {
            run.peer
            for run in self._all_runs()
            if run.description and run.description.clock != self._station_clock
        }

    def _is_flooding(self, peer: bytes) -> bool:
        count, size_bytes = self._message_counts[peer], self._byte_counts[peer]
        return count > MAX_MESSAGES_A_SECOND or size_bytes > MAX_BYTES_A_SECOND

    def _all_runs(self) -> list[_Run]:
        return [run for runs in self._runs.values() for run in runs.values()]

    def _run_of(
        self, message: SampleMessage | DescriptionMessage, peer: bytes, now_ns: int
    ) -> _Run:
        run = self._runs.get(message.stream, {}).get(message.run)
        if run is None:
            if len(self._all_runs()) >= MAX_RUNS:
                fix = "Make each one once, and keep it"
                raise BadMessage(f"there are over {MAX_RUNS} live publishers. {fix}", "too_many")
            streams = self._last_deliveries
            if message.stream not in streams and len(streams) >= MAX_STREAMS:
                fix = "Give each the same name in every run, and restart rigd"
                raise BadMessage(f"there have been over {MAX_STREAMS} streams. {fix}", "too_many")
            run = self._runs.setdefault(message.stream, {})[message.run] = _Run(peer, now_ns)
        run.peer, run.heard_ns = peer, now_ns
        return run

    def _on_pong(self, pong: PongMessage, now_ns: int) -> None:
        if pong.ping_ns > now_ns:
            raise BadMessage("a pong does not repeat the 'ping_ns' of its ping")
        if clock := self._clocks.get(pong.clock):
            clock.add_round_trip(pong.ping_ns, pong.pong_ns, now_ns)

    def _on_description(self, run: _Run, description: DescriptionMessage) -> list[Item]:
        known_problem = run.description and run.description.problem
        run.description = description
        if description.clock != self._station_clock:
            self._clocks.setdefault(description.clock, RemoteClock())
        if not description.problem or description.problem == known_problem:
            return []
        text = f"The publisher of '{description.stream}' drops samples. {description.problem}"
        return [Trouble(description.stream, "publisher_problem", printable(text))]

    def _release(self, run: _Run, now_ns: int) -> list[Item]:
        items: list[Item] = []
        clock = self._clocks.get(run.description.clock) if run.description else None
        ready = run.description is not None and (clock is None or clock.settled)
        while run.held and (
            ready or now_ns - run.held[0][1] > MAX_HELD_NS or len(run.held) > MAX_HELD_SAMPLES
        ):
            sample, host_ns = run.held.popleft()
            try:
                if not ready or run.description is None:
                    raise _never_ready(run, sample)
                _check_lengths(sample, run.description)
                reading = _reading(sample, _stamp(run, sample, clock, host_ns))
                items += self._deliver(run, run.description, reading)
            except BadMessage as error:
                items.append(dropped(error, sample.stream))
        return items

    def _deliver(self, run: _Run, description: DescriptionMessage, reading: Reading) -> list[Item]:
        assert run.span_ns is not None
        last = self._last_deliveries.setdefault(reading.stream, _LastDelivery())
        rivals = [other for other in self._runs[reading.stream].values() if run.overlaps(other)]
        if len(rivals) > 1:
            return _two_publishers(last, reading, rivals)
        if last.run is not run and run.span_ns[1] <= last.latest_ns:
            return []  # A late sample of a publisher that has been replaced.
        is_news = last.run is not run or last.described != description.described
        last.run, last.described, last.latest_ns = run, description.described, run.span_ns[1]
        return [description.described, reading] if is_news else [reading]


def dropped(error: BadMessage, stream: str | None = None) -> Trouble:
    return Trouble(stream, error.counter, f"A tap message was dropped: {error}.")


def _two_publishers(last: _LastDelivery, reading: Reading, rivals: list[_Run]) -> list[Item]:
    """Reports a stream's two publishers, once a second. It is silent until one has gone."""
    last.run = None
    now_ns = reading.stamp.host_ns
    if last.complained_ns is not None and now_ns - last.complained_ns < SECOND_NS:
        return []
    last.complained_ns = now_ns
    who = " and ".join(printable(run.description.publisher) for run in rivals if run.description)
    text = f"'{reading.stream}' is published by {who}, so it is not recorded. Keep only one."
    return [Trouble(reading.stream, TWO_PUBLISHERS, text)]


def _never_ready(run: _Run, sample: SampleMessage) -> BadMessage:
    if run.description is None:
        return BadMessage(f"'{sample.stream}' has no valid description", "undescribed")
    reason = f"'{sample.stream}' is on another clock, and its publisher answers no ping"
    return BadMessage(reason, "unmapped_clock")


def _check_lengths(sample: SampleMessage, description: DescriptionMessage) -> None:
    expected = len(description.described.names)
    for row in (sample.values, sample.velocity, sample.effort):
        if row is not None and len(row) != expected:
            raise BadMessage(f"'{sample.stream}' has {expected} names, but {len(row)} values")


def _stamp(run: _Run, sample: SampleMessage, clock: RemoteClock | None, host_ns: int) -> Stamp:
    """Place the middle of the read on the station clock, and extend the run's span to it."""
    own_ns = (sample.before_ns + sample.after_ns) // 2
    offset_ns, error_ns = clock.offset_and_error_ns(own_ns) if clock else (0, 0)
    earliest_ns, latest_ns = host_ns - MAX_STAMP_AGE_NS - offset_ns, host_ns + error_ns - offset_ns
    if not earliest_ns <= sample.before_ns <= sample.after_ns <= latest_ns:
        reason = f"the stamps of '{sample.stream}' are not recent readings of its monotonic clock"
        raise BadMessage(reason, "bad_stamp")
    if clock and run.span_ns and own_ns > run.latest_own_ns:
        # A better offset must not reorder samples. What that costs is added to the error.
        shift_ns = max(0, run.span_ns[1] + MIN_STEP_NS - own_ns - offset_ns)
        offset_ns, error_ns = offset_ns + shift_ns, error_ns + shift_ns
    station_ns = own_ns + offset_ns
    run.span_ns = (run.span_ns[0] if run.span_ns else station_ns, station_ns)
    run.latest_own_ns = own_ns
    return Stamp(
        host_ns=host_ns,
        seq=sample.seq,
        device_ns=sample.device_ns,
        station_ns=station_ns,
        station_error_ns=error_ns,
        request_ns=sample.before_ns + offset_ns,
    )


def _reading(sample: SampleMessage, stamp: Stamp) -> Reading:
    velocity = None if sample.velocity is None else np.array(sample.velocity)
    effort = None if sample.effort is None else np.array(sample.effort)
    return Reading(sample.stream, stamp, np.array(sample.values), velocity, effort)
