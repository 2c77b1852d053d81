"""A chain of servos, written from the protocols. It shares no code with the driver.

It does no I/O and reads no clock. `emulator.py` puts it behind a pty, and `simulated.py` behind
a port that runs on simulated time.
"""

import struct
from collections import deque

TURN = 4096
BROADCAST = 0xFE
PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
COUNTS_PER_S = 3000


class Servo:
    """`shaft` is the true angle in counts. `motion(time_s)`, if set, moves it as a hand would."""

    def __init__(self, shaft):
        self.memory = bytearray(256)
        self.shaft = float(shaft)
        self.motion = None
        self.blocked = False
        self.connected = True
        self.flags = 0
        self.writes = []  # Addresses.
        self.goals = []  # (time_ns, counts)
        self.now_ns = None

    def get(self, address, size=1, signed=False):
        return int.from_bytes(self.memory[address : address + size], "little", signed=signed)

    def put(self, address, size, value):
        self.memory[address : address + size] = (value % 256**size).to_bytes(size, "little")

    def advance(self, now_ns):
        elapsed_s = (now_ns - (self.now_ns or now_ns)) / 1e9
        self.now_ns = now_ns
        if self.torque and not self.blocked:
            reach = COUNTS_PER_S * elapsed_s
            self.shaft += self.direction * max(-reach, min(reach, self.goal - self.position))
        elif self.motion and not self.torque:
            self.shaft = self.motion(now_ns / 1e9)

    def read(self, address, size):
        self.refresh()
        return bytes(self.memory[address : address + size])


class Sts(Servo):
    """A Feetech STS3215."""

    BAUDS = (1_000_000, 500_000, 250_000, 128_000, 115_200)
    EEPROM_END = 40
    direction = 1

    def __init__(self, servo_id, shaft=2048, offset=0, limits=(0, 4095)):
        super().__init__(shaft)
        self.memory[0:8] = bytes([3, 10, 0, 9, 3, servo_id, 0, 250])
        self.put(9, 2, limits[0])
        self.put(11, 2, limits[1])
        self.put(31, 2, abs(offset) | (0x800 if offset < 0 else 0))
        self.memory[21], self.memory[55] = 32, 1
        self.eeprom = self.memory[: self.EEPROM_END]

    id = property(lambda self: self.memory[5])
    baud = property(lambda self: self.BAUDS[self.memory[6]])
    torque = property(lambda self: bool(self.memory[40]))
    goal = property(lambda self: max(self.get(9, 2), min(self.get(11, 2), self.get(42, 2))))

    @property
    def position(self):
        offset = (self.get(31, 2) & 0x7FF) * (-1 if self.get(31, 2) & 0x800 else 1)
        return (round(self.shaft) - offset) % TURN

    def refresh(self):
        self.put(56, 2, self.position)

    def write(self, address, data):
        self.writes.append(address)
        self.memory[address : address + len(data)] = data
        if address + len(data) <= self.EEPROM_END and not self.memory[55]:
            self.eeprom[address : address + len(data)] = data
        if address <= 42 < address + len(data):
            self.memory[40] = 1  # As users of the real servo report: a goal switches torque on.
            self.goals.append((self.now_ns, self.get(42, 2)))

    def power_cycle(self):
        self.memory = self.eeprom + bytearray(256 - self.EEPROM_END)
        self.memory[55] = 1


class Dxl(Servo):
    """A Dynamixel of the X series."""

    BAUDS = (9_600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000)
    EEPROM_END = 64

    def __init__(self, servo_id, shaft=2048, offset=0, limits=(0, 4095), model=1200, baud=10**6):
        super().__init__(shaft)
        self.put(0, 2, model)
        self.memory[6:13] = bytes([46, servo_id, self.BAUDS.index(baud), 250, 0, 4, 255])
        self.put(20, 4, offset)
        self.put(48, 4, min(limits[1], 4095))
        self.put(52, 4, max(limits[0], 0))
        self.booted_ns = -servo_id * 5_000_000_000  # Each has its own tick.
        self.fold()

    id = property(lambda self: self.memory[7])
    baud = property(lambda self: self.BAUDS[self.memory[8]])
    torque = property(lambda self: bool(self.memory[64]))
    goal = property(lambda self: self.get(116, 4, signed=True))
    direction = property(lambda self: -1 if self.memory[10] & 1 else 1)

    @property
    def position(self):
        offset = self.get(20, 4, signed=True)
        ignored = self.memory[11] == 3 and abs(offset) > 1024
        return self.direction * round(self.shaft) - self.forgotten + (0 if ignored else offset)

    def fold(self):
        self.forgotten = self.direction * round(self.shaft) // TURN * TURN

    def refresh(self):
        if self.booted_ns is None:
            self.booted_ns = self.now_ns
        self.put(120, 2, (self.now_ns - self.booted_ns) // 1_000_000 % 32768)
        self.put(132, 4, self.position)

    def write(self, address, data):
        self.writes.append(address)
        value = int.from_bytes(data, "little")
        if address < self.EEPROM_END and self.torque:
            return
        if (address in (48, 52) and value > 4095) or (address == 64 and self.flags):
            return
        self.memory[address : address + len(data)] = data
        if address in (10, 11):
            self.fold()
        if address == 116:
            self.goals.append((self.now_ns, self.goal))

    def power_cycle(self):
        self.memory[self.EEPROM_END :] = bytes(256 - self.EEPROM_END)
        self.booted_ns = None
        self.fold()


class FeetechFraming:
    word = "B"

    def take(self, buffer):
        """Remove one request from the buffer: (id, instruction, parameters)."""
        while len(buffer) >= 4:
            end = 4 + buffer[3]
            if buffer[:2] == b"\xff\xff" and buffer[2] < 0xFF and buffer[3] >= 2:
                if len(buffer) < end:
                    return None
                if sum(buffer[2:end]) % 256 == 255:
                    request = buffer[2], buffer[4], bytes(buffer[5 : end - 1])
                    del buffer[:end]
                    return request
            del buffer[0]
        return None

    def reply(self, servo_id, flags, data):
        body = bytes([servo_id, len(data) + 2, flags]) + data
        return b"\xff\xff" + body + bytes([255 - sum(body) % 256])


class DynamixelFraming:
    word = "H"

    def take(self, buffer):
        while len(buffer) >= 10:
            end = 7 + buffer[5] + 256 * buffer[6]
            if buffer[:4] == b"\xff\xff\xfd\x00":
                if len(buffer) < end:
                    return None
                if self.crc(buffer[: end - 2]) == buffer[end - 2 : end]:
                    body = bytes(buffer[7 : end - 2]).replace(b"\xff\xff\xfd\xfd", b"\xff\xff\xfd")
                    request = buffer[4], body[0], body[1:]
                    del buffer[:end]
                    return request
            del buffer[0]
        return None

    def reply(self, servo_id, flags, data):
        body = bytearray()
        for index, byte in enumerate(plain := bytes([0x55, flags]) + data):
            body.append(byte)
            if plain[max(index - 2, 0) : index + 1] == b"\xff\xff\xfd":
                body.append(0xFD)
        packet = b"\xff\xff\xfd\x00" + struct.pack("<BH", servo_id, len(body) + 2) + body
        return packet + self.crc(packet)

    @staticmethod
    def crc(data):
        value = 0
        for byte in data:  # The polynomial is (x + 1)(x^15 + x + 1), which allows this shortcut.
            top = value >> 8 ^ byte
            value = (value << 8 ^ top << 1 ^ top << 2 ^ (0x8003 * (top.bit_count() & 1))) & 0xFFFF
        return struct.pack("<H", value)


class Chain:
    """Faults: `powered`, `delay_s`, and `mishaps`, of which each answer takes one.

    A mishap is a delay in seconds, or a function that changes the answer's bytes.
    """

    def __init__(self, servos):
        self.servos = list(servos)
        self.is_feetech = isinstance(self.servos[0], Sts)
        self.driver = "feetech" if self.is_feetech else "dynamixel"
        self.framing = FeetechFraming() if self.is_feetech else DynamixelFraming()
        self.powered = True
        self.delay_s = 0.0
        self.mishaps = deque()
        self._buffer = bytearray()
        self._outbox = deque()  # A line keeps order, so a late answer holds up those behind it.

    def power_cycle(self):
        for servo in self.servos:
            servo.power_cycle()

    def feed(self, data, baud, now_ns):
        self._buffer += data
        while request := self.framing.take(self._buffer):
            hearing = [s for s in self.servos if self.powered and s.connected and s.baud == baud]
            for servo in hearing:
                servo.advance(now_ns)
            if answer := self._obey(hearing, *request):
                mishap = self.mishaps.popleft() if self.mishaps else self.delay_s
                delay_s, answer = (0, mishap(answer)) if callable(mishap) else (mishap, answer)
                self._outbox.append((now_ns + round(delay_s * 1e9), answer))

    def next_due_ns(self):
        return self._outbox[0][0] if self._outbox else None

    def take_due(self, now_ns):
        data = b""
        while self._outbox and self._outbox[0][0] <= now_ns:
            data += self._outbox.popleft()[1]
        return data

    def _obey(self, servos, target, instruction, parameters):
        word = self.framing.word
        width = struct.calcsize(word)
        if instruction == PING:
            return self._answer(servos, target, self._identity)
        if instruction == WRITE:
            (address,) = struct.unpack_from(f"<{word}", parameters)
            return self._answer(servos, target, lambda s: s.write(address, parameters[width:]))
        address, size = struct.unpack_from(f"<2{word}", parameters)
        rest = parameters[2 * width :]
        if instruction == SYNC_WRITE:
            for at in range(0, len(rest), size + 1):
                for servo in [s for s in servos if s.id == rest[at]]:
                    servo.write(address, rest[at + 1 : at + 1 + size])
            return b""
        answers = b""
        for servo_id in rest if instruction == SYNC_READ else [target]:
            answer = self._answer(servos, servo_id, lambda s: s.read(address, size))
            if not answer:
                break  # Each waits for the one before it.
            answers += answer
        return answers

    def _identity(self, servo):
        return b"" if self.is_feetech else servo.read(0, 2) + servo.read(6, 1)

    def _answer(self, servos, servo_id, action):
        named = [servo for servo in servos if servo.id == servo_id]
        packets = [self.framing.reply(servo_id, s.flags, action(s) or b"") for s in named]
        if len(packets) > 1:  # They talk over each other.
            return bytes(byte & 0x5A for byte in packets[0])
        return b"".join(packets)
