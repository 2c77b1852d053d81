"""The makers' SDKs must accept the emulator, and read from it what our driver reads."""

import struct
from contextlib import closing

import pytest

from rigd_drivers.servos.adapters import Adapter
from rigd_drivers.servos.bus import Bus
from rigd_drivers.servos.identify import FAMILIES
from rigd_drivers.servos.port import Port
from tests.servos.chain import Chain, Dxl, Sts
from tests.servos.emulator import Emulator


def open_patiently(sdk, emulator):
    """The SDKs' own time-outs would make these tests depend on an idle machine."""
    port = sdk.PortHandler(str(emulator.path))
    assert port.setBaudRate(1_000_000)
    port.setPacketTimeout = lambda _: port.setPacketTimeoutMillis(10_000)
    return port


def our_bus(emulator):
    return Bus(Port(Adapter(str(emulator.path)), 1_000_000), FAMILIES[emulator.chain.driver])


def test_dynamixel_sdk(tmp_path):
    sdk = pytest.importorskip("dynamixel_sdk")
    servos = [Dxl(1, shaft=2045, model=1030), Dxl(2, shaft=100, offset=-300)]
    servos[0].put(128, 4, -1)  # With position 2045, this reply needs stuffing.
    with Emulator(Chain(servos), tmp_path / "port") as emulator:
        port, packets = open_patiently(sdk, emulator), sdk.PacketHandler(2.0)
        assert packets.ping(port, 1) == (1030, sdk.COMM_SUCCESS, 0)
        assert packets.write2ByteTxRx(port, 2, 84, 900) == (sdk.COMM_SUCCESS, 0)
        assert packets.read2ByteTxRx(port, 2, 84) == (900, sdk.COMM_SUCCESS, 0)
        writer, reader = (
            sdk.GroupSyncWrite(port, packets, 116, 4),
            sdk.GroupSyncRead(port, packets, 116, 20),
        )
        for servo_id, goal in ((1, 150), (2, -170)):
            writer.addParam(servo_id, struct.pack("<i", goal))
            reader.addParam(servo_id)
        assert writer.txPacket() == reader.txRxPacket() == sdk.COMM_SUCCESS
        theirs = [[reader.getData(i, address, 4) for i in (1, 2)] for address in (116, 128, 132)]
        port.closePort()

        bus = our_bus(emulator)
        with closing(bus.port):
            registers = (bus.family.goal, bus.family.velocity, bus.family.position)
            ours = list(map(bus.read([1, 2], *registers).values, registers))
    assert ours == [[150, -170], [-1, 0], [2045, -200]]
    assert theirs == [[value % 2**32 for value in row] for row in ours]


def test_feetech_sdk(tmp_path):
    sdk = pytest.importorskip("scservo_sdk")
    servos = [Sts(1, shaft=2049), Sts(2, shaft=100, offset=300)]
    servos[0].put(58, 2, 0x8000 | 250)
    for servo in servos:
        servo.blocked = True
    with Emulator(Chain(servos), tmp_path / "port") as emulator:
        port = open_patiently(sdk, emulator)
        packets = sdk.sms_sts(port)
        assert packets.ping(1) == (777, sdk.COMM_SUCCESS, 0)
        assert packets.ReadPosSpeed(1) == (2049, -250, sdk.COMM_SUCCESS, 0)
        assert packets.WritePosEx(1, 1500, 0, 0) == (sdk.COMM_SUCCESS, 0)
        packets.SyncWritePosEx(2, 1024, 0, 0)
        reader = sdk.GroupSyncRead(packets, 56, 2)
        for servo_id in (1, 2):
            reader.addParam(servo_id)
        assert packets.groupSyncWrite.txPacket() == reader.txRxPacket() == sdk.COMM_SUCCESS
        theirs = [reader.getData(servo_id, 56, 2) for servo_id in (1, 2)]
        port.closePort()

        bus = our_bus(emulator)
        with closing(bus.port):
            registers = (bus.family.goal, bus.family.velocity, bus.family.position)
            ours = list(map(bus.read([1, 2], *registers).values, registers))
    assert ours == [[1500, 1024], [-250, 0], [2049, 3896]]
    assert theirs == ours[2]
