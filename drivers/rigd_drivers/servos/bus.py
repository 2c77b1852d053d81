"""Reads and writes the registers of many servos at once."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from rigd_drivers.device import DeviceError
from rigd_drivers.holders import name_holders
from rigd_drivers.servos.family import Family, Register, Reply
from rigd_drivers.servos.port import ONE_OWNER, Port

LOST_NS = 1_250_000_000  # Less than the daemon waits, since the bus can say more about the cause.
LONGEST_MISS_NS = 250_000_000  # A miss counts for no more, as the host may have stalled.
BITS_PER_BYTE = 10
RETURN_DELAY_NS = 500_000  # The makers' default, and near the most that a servo can be set to.
USB_ALLOWANCE_NS = 20_000_000  # Covers an FTDI adapter's default latency timer of 16 ms.
PATIENCE_STEP_NS = 10_000_000  # Each retry waits this much longer.
MAX_PATIENCE_NS = 200_000_000
MAX_INPUT_BYTES = 16_384
STORE_PAUSE_S = 0.02  # A servo is deaf while it writes its EEPROM.
STORE_ATTEMPTS = 3
PROBED_IDS = range(17)


class MissedReply(Exception):
    """One request went wrong, and the bus is still worth asking."""


@dataclass(frozen=True)
class Answer:
    """The replies to one request, taken between `request_ns` and `host_ns`."""

    request_ns: int
    host_ns: int
    slow: bool
    address: int
    replies: list[Reply]

    def values(self, register: Register) -> list[int]:
        start = register.address - self.address
        return [register.decode(r.data[start : start + register.size]) for r in self.replies]


class Bus:
    """The servos on one port. It never takes a late reply for the answer to a later request.

    Replies carry no sequence number, and discarding input misses those still on their way. So a
    request asks for a number of bytes that no unanswered request has asked for, and the length
    tells their replies apart. The line keeps order, so one answer settles all earlier requests.
    """

    def __init__(self, port: Port, family: Family) -> None:
        self.port = port
        self.family = family
        self._unanswered: set[tuple[int, int]] = set()  # Servo and size.
        self._misses = self._missed_ns = 0  # In a row.
        self._round_trip_ns = 0

    def read_once(self, ids: Sequence[int], *registers: Register) -> Answer:
        """Reads registers. Raises MissedReply, or DeviceError after too many in a row."""
        patience_ns = max(2 * self._round_trip_ns, self._misses * PATIENCE_STEP_NS)
        began_ns = self.port.now_ns()
        try:
            answer = self._ask(ids, registers, min(patience_ns, MAX_PATIENCE_NS))
        except MissedReply as miss:
            self._misses += 1
            took_ns = max(self.port.now_ns() - began_ns, USB_ALLOWANCE_NS)  # A flood ends at once.
            self._missed_ns += min(took_ns, LONGEST_MISS_NS)
            if self._missed_ns < LOST_NS:
                raise MissedReply(f"A read is repeated. {miss}") from miss
            self._misses = self._missed_ns = 0
            if rivals := self.port.rivals():
                path = self.port.adapter.path
                raise DeviceError(f"{name_holders(rivals)} opened {path}. {ONE_OWNER}") from miss
            raise DeviceError(str(miss)) from miss
        self._misses = self._missed_ns = 0
        self._round_trip_ns = answer.host_ns - answer.request_ns
        return answer

    def read(self, ids: Sequence[int], *registers: Register) -> Answer:
        while True:
            with suppress(MissedReply):
                return self.read_once(ids, *registers)

    def probe(self, ids: Iterable[int] = PROBED_IDS) -> dict[int, int]:
        """The model numbers of those that answer. Each is asked alone, and only once."""
        found = {}
        for servo_id in ids:
            with suppress(MissedReply):
                answer = self._ask([servo_id], [self.family.model], patience_ns=0)
                found[servo_id] = answer.values(self.family.model)[0]
        return found

    def send(self, register: Register, values: Mapping[int, int]) -> None:
        """Writes a register of each servo, by its id, with no confirmation."""
        data = {servo_id: register.encode(value) for servo_id, value in values.items()}
        self.port.send(self.family.sync_write(register.address, data))

    def store(self, register: Register, values: Mapping[int, int]) -> None:
        """Writes a register of the servos in which it differs, and reads it back."""
        for attempts_left in range(STORE_ATTEMPTS, -1, -1):
            present = self.read(list(values), register).values(register)
            pairs = zip(values.items(), present, strict=True)
            differing = {servo_id: value for (servo_id, value), now in pairs if now != value}
            if not differing:
                return
            if attempts_left:
                self.send(register, differing)
                self.port.pause(STORE_PAUSE_S)
        raise DeviceError(
            f"The {register.name} of {name_servos(differing)} on {self.port.adapter.path} "
            "cannot be set. Switch the arm's power off and on."
        )

    def wire_time_ns(self, servo_count: int, size: int) -> int:
        """How long a request and its replies take, before any delay in the servos or on USB."""
        request = self.family.sync_read(range(servo_count), 0, size)
        total_bytes = len(request) + servo_count * (self.family.reply_overhead_bytes + size)
        return total_bytes * BITS_PER_BYTE * 10**9 // self.port.baud

    def _ask(self, ids: Sequence[int], registers: Sequence[Register], patience_ns: int) -> Answer:
        first, end = span(registers)
        size = next(n for n in count(end - first) if self._is_fresh(ids, n))
        address = max(end - size, 0)  # Grow downwards: the tables end soon after the position.
        due_ns = self.wire_time_ns(len(ids), size) + len(ids) * RETURN_DELAY_NS + USB_ALLOWANCE_NS
        request = self.family.sync_read(ids, address, size)

        self.port.discard_input()
        self._unanswered.update((servo_id, size) for servo_id in ids)
        request_ns = self.port.now_ns()
        self.port.send(request)
        replies, host_ns = self._collect(ids, size, request_ns + due_ns + patience_ns)
        self._unanswered.clear()
        return Answer(request_ns, host_ns, host_ns - request_ns > due_ns, address, replies)

    def _is_fresh(self, ids: Sequence[int], size: int) -> bool:
        return self._unanswered.isdisjoint((servo_id, size) for servo_id in ids)

    def _collect(self, ids: Sequence[int], size: int, until_ns: int) -> tuple[list[Reply], int]:
        least_bytes = len(ids) * (self.family.reply_overhead_bytes + size)
        data = b""
        while True:
            last_look = self.port.now_ns() >= until_ns  # We may have been the slow one.
            data += self.port.receive(until_ns)
            host_ns = self.port.now_ns()
            if len(data) >= least_bytes:
                fresh = {r.servo_id: r for r in self.family.scan(data)[0] if len(r.data) == size}
                if all(servo_id in fresh for servo_id in ids):
                    return [fresh[servo_id] for servo_id in ids], host_ns
            if last_look or len(data) > MAX_INPUT_BYTES:
                raise MissedReply(self._explain_miss(ids, size, data))

    def _explain_miss(self, ids: Sequence[int], size: int, data: bytes) -> str:
        path = self.port.adapter.path
        replies, stray_bytes = self.family.scan(data)
        if stray_bytes:
            return (
                f"The replies on {path} are garbled. Check the servo cables and `baud`, "
                "and that no two servos share an id."
            )
        for reply in replies:
            if reply.flags and not reply.data:
                cause = self.family.explain_flags(reply.flags)
                return f"Servo {reply.servo_id} on {path} reports {cause}. Check its cable."
        if any(len(reply.data) != size for reply in replies):
            return f"The replies on {path} come too late. Plug the adapter in without a hub."
        if not replies:
            return f"No servo answers on {path}. Check the arm's power and its first cable."
        answered = {reply.servo_id for reply in replies}
        silent = next(servo_id for servo_id in ids if servo_id not in answered)
        return f"Servo {silent} on {path} does not answer. Check the cable that leads to it."


def span(registers: Sequence[Register]) -> tuple[int, int]:
    """The first address of the block that holds them all, and the one after its last."""
    return min(r.address for r in registers), max(r.address + r.size for r in registers)


def name_servos(ids: Iterable[int]) -> str:
    numbers = [str(servo_id) for servo_id in ids]
    return f"servo{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
