"""A chain of servos behind a port that runs on simulated time."""

from rigd_drivers.device import DeviceError
from rigd_drivers.servos.adapters import Adapter
from rigd_drivers.servos.arm import ServoArm
from rigd_drivers.servos.bus import Bus
from rigd_drivers.servos.calibration import MotorEntry, from_entries
from rigd_drivers.servos.identify import FAMILIES

TRANSIT_NS = 500_000


class Clock:
    def __init__(self):
        self.ns = 1_000_000_000

    def __call__(self):
        return self.ns


class SimulatedPort:
    adapter = Adapter("/dev/simulated")

    def __init__(self, chain, clock=None, baud=1_000_000):
        self.chain = chain
        self.baud = baud
        self.clock = self.now_ns = clock or Clock()
        self.plugged = True

    def set_baud(self, baud):
        self.baud = baud

    def discard_input(self):
        self.chain.take_due(self.clock.ns)

    def send(self, packet):
        if not self.plugged:
            raise DeviceError(f"{self.adapter.path} was unplugged.")
        self.clock.ns += TRANSIT_NS
        self.chain.feed(packet, self.baud, self.clock.ns)

    def receive(self, until_ns):
        self.clock.ns = max(self.clock.ns, min(self.chain.next_due_ns() or until_ns, until_ns))
        return self.chain.take_due(self.clock.ns)

    def pause(self, duration_s):
        self.clock.ns += round(duration_s * 1e9)

    def rivals(self):
        return {}

    def close(self):
        pass


def bus_on(chain, clock=None, baud=1_000_000):
    return Bus(SimulatedPort(chain, clock, baud), FAMILIES[chain.driver])


def calibration_of(entries, driver):
    motors = {name: MotorEntry(**entry) for name, entry in entries.items()}
    return from_entries(motors, driver, "arm.json")


def arm_on(chain, entries, clock=None):
    return ServoArm(bus_on(chain, clock), calibration_of(entries, chain.driver), "Fix it.")
