import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.capture.reader import SILENCE_S
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.bus import PROBED_IDS, MissedReply
from rigd_drivers.servos.identify import FAMILIES, search
from tests.servos.chain import Chain, Dxl, Sts
from tests.servos.simulated import SimulatedPort, bus_on

IDS = [1, 2, 3]
KINDS = pytest.mark.parametrize("kind", [Sts, Dxl])


def flip(data):
    return data[:5] + bytes([data[5] ^ 4]) + data[6:]


mishaps = st.one_of(
    st.floats(0, 0.06),
    st.floats(0, 1),
    st.sampled_from([flip, lambda data: data[:-3], lambda data: b"", lambda data: b"\xff" + data]),
)


def three(kind):
    chain = Chain(kind(servo_id) for servo_id in IDS)
    return chain, bus_on(chain)


@KINDS
@given(st.lists(mishaps, max_size=25), st.sampled_from([0, 0.001, 0.01]))
def test_an_answer_is_always_to_its_own_request(kind, trouble, rest_s):
    chain, bus = three(kind)
    chain.mishaps.extend(trouble)
    for request in range(len(trouble) + 35):
        for servo in chain.servos:
            servo.shaft = request
        try:
            positions = bus.read_once(IDS, bus.family.position).values(bus.family.position)
        except (MissedReply, DeviceError):
            positions = None
        assert positions in (None, [request] * 3)
        bus.port.pause(rest_s)
    assert positions is not None


@KINDS
def test_a_late_reply_is_not_taken_for_another_register(kind):
    chain, bus = three(kind)
    chain.mishaps.append(0.03)
    with pytest.raises(MissedReply):
        bus.read_once(IDS, bus.family.position)
    assert bus.read(IDS, bus.family.range_max).values(bus.family.range_max) == [4095] * 3


@KINDS
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda chain: setattr(chain, "powered", False), "No servo answers on /dev/simulated"),
        (lambda chain: setattr(chain.servos[1], "connected", False), "Servo 2 on /dev/simulated"),
        (lambda chain: chain.mishaps.extend([flip] * 99), "on /dev/simulated are garbled"),
        (lambda chain: chain.mishaps.extend([lambda _: bytes(20_000)] * 99), "garbled"),
        (lambda chain: setattr(chain, "delay_s", 0.5), "on /dev/simulated come too late"),
    ],
)
def test_retries_are_bounded_and_name_the_cause(kind, fault, cause):
    chain, bus = three(kind)
    fault(chain)
    started_ns = bus.port.now_ns()
    with pytest.raises(DeviceError, match=cause):
        bus.read(IDS, bus.family.position)
    assert bus.port.now_ns() - started_ns < 2e9


@pytest.mark.parametrize(("baud", "delay_s"), [(57_600, 0), (1_000_000, 0.09)])
def test_a_slow_bus_names_its_loss_before_the_daemon_gives_up_on_it(baud, delay_s):
    ids = range(1, 8)
    chain = Chain(Dxl(servo_id, baud=baud) for servo_id in ids)
    bus, chain.delay_s = bus_on(chain, baud=baud), delay_s
    registers = (bus.family.tick, bus.family.position)
    bus.read(ids, *registers)
    chain.powered, started_ns = False, bus.port.now_ns()
    with pytest.raises(DeviceError, match="No servo answers"):
        bus.read(ids, *registers)
    assert bus.port.now_ns() - started_ns < 0.8 * SILENCE_S * 1e9


@KINDS
def test_a_slow_line_is_waited_for_and_marked(kind):
    chain, bus = three(kind)
    assert not bus.read(IDS, bus.family.position).slow
    chain.delay_s = 0.06
    bus.read(IDS, bus.family.position)
    answer = bus.read_once(IDS, bus.family.position)
    assert answer.slow
    assert 60e6 <= answer.host_ns - answer.request_ns < 62e6


def test_store_writes_only_what_differs_and_checks_it():
    chain, bus = three(Dxl)
    bus.store(bus.family.homing_offset, {1: 0, 2: -700})
    assert [servo.writes for servo in chain.servos] == [[], [20], []]
    bus.store(bus.family.torque, {3: 1})
    with pytest.raises(DeviceError, match=r"homing offset of servo 3 .* cannot be set"):
        bus.store(bus.family.homing_offset, {3: 5})


@pytest.mark.parametrize(
    ("servos", "expected"),
    [
        ([Sts(i) for i in range(1, 7)], ("feetech", 1_000_000, "so101")),
        ([Dxl(i, baud=57_600) for i in range(1, 8)], ("dynamixel", 57_600, "gello")),
        ([Dxl(i, model=1190) for i in range(1, 7)], ("dynamixel", 1_000_000, "koch_leader")),
        ([Dxl(i, model=1120) for i in range(1, 10)], ("dynamixel", 1_000_000, None)),
        ([Dxl(12, baud=4_000_000)], ("dynamixel", 4_000_000, None)),
    ],
)
def test_an_arm_is_identified_without_a_write(servos, expected):
    found = search(SimulatedPort(Chain(servos)), FAMILIES.values(), PROBED_IDS)
    assert (found.driver, found.baud, found.kind) == expected
    assert list(found.models) == [servo.id for servo in servos]
    assert not any(servo.writes for servo in servos)
