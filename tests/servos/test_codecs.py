import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd_drivers.servos import dynamixel, feetech
from rigd_drivers.servos.family import Register, Reply
from tests.servos.chain import DynamixelFraming, FeetechFraming

CODECS = pytest.mark.parametrize(
    ("codec", "framing"),
    [(dynamixel.DYNAMIXEL, DynamixelFraming()), (feetech.FEETECH, FeetechFraming())],
    ids=["dynamixel", "feetech"],
)
pieces = st.one_of(st.binary(max_size=3), st.sampled_from([b"\xff\xff", b"\xfd", b"\xfd\x00"]))
awkward = st.lists(pieces, max_size=12).map(b"".join)
replies = st.builds(Reply, st.integers(0, 252), st.integers(0, 255), awkward)


def dxl(text):
    return bytes.fromhex("FF FF FD 00" + text)


def test_dynamixel_vectors_of_the_manual():
    assert dynamixel.crc(b"123456789") == 0xFEE8
    assert dynamixel.DYNAMIXEL.sync_read([1, 2], 132, 4) == dxl(
        "FE 09 00 82 84 00 04 00 01 02 CE FA"
    )
    assert dynamixel.DYNAMIXEL.sync_write(116, {1: b"\x96\0\0\0", 2: b"\xaa\0\0\0"}) == dxl(
        "FE 11 00 83 74 00 04 00 01 96 00 00 00 02 AA 00 00 00 82 87"
    )
    data = dxl("01 04 00 55 00 A1 0C") + dxl("02 08 00 55 00 1F 08 00 00 BA BE")
    assert dynamixel.DYNAMIXEL.scan(data) == ([(1, 0, b""), (2, 0, b"\x1f\x08\0\0")], 0)


def test_feetech_vectors_of_the_sdk():
    assert feetech.FEETECH.sync_read([1, 2], 56, 2) == bytes.fromhex(
        "FF FF FE 06 82 38 02 01 02 3C"
    )
    assert feetech.FEETECH.sync_write(42, {1: b"\x00\x08", 2: b"\x00\x04"}) == bytes.fromhex(
        "FF FF FE 0A 83 2A 02 01 00 08 02 00 04 39"
    )
    data = bytes.fromhex("FF FF 01 04 00 01 08 F1  FF FF 02 04 00 02 08 EF")
    assert feetech.FEETECH.scan(data) == ([(1, 0, b"\x01\x08"), (2, 0, b"\x02\x08")], 0)


@CODECS
@given(st.lists(replies, max_size=5))
def test_replies_are_read_back_past_an_echo_of_the_request(codec, framing, sent):
    data = codec.sync_read([1], 0, 2) + b"".join(framing.reply(*reply) for reply in sent)
    assert codec.scan(data) == (sent, 0)


@CODECS
@given(st.integers(0, 255), awkward)
def test_servos_receive_what_was_written(codec, framing, address, value):
    buffer = bytearray(codec.sync_write(address, {7: value}))
    assert buffer.count(dynamixel.HEADER) <= 1 or codec is feetech.FEETECH
    _, instruction, parameters = framing.take(buffer)
    assert (instruction, parameters[0], buffer) == (0x83, address, b"")
    assert parameters.endswith(b"\x07" + value)


@CODECS
@given(awkward, replies, awkward)
def test_garbage_hides_no_reply(codec, framing, before, reply, after):
    found = codec.scan(before + framing.reply(*reply) + after)[0]
    # One in 256 false headers passes Feetech's checksum, and swallows what follows.
    assert reply in found or (codec is feetech.FEETECH and feetech.HEADER in before + b"\xff")


@CODECS
def test_every_damaged_byte_and_every_cut_is_noticed(codec, framing):
    packet = framing.reply(3, 0, b"\x01\x08\x10\x80\x20\x04")
    for at in range(len(packet)):
        assert codec.scan(packet[:at]) == ([], at)
        for byte in set(range(256)) - {packet[at]}:
            assert codec.scan(packet[:at] + bytes([byte]) + packet[at + 1 :])[0] == []


def test_sign_and_magnitude():
    offset = Register("offset", 31, 2, sign_bit=11)
    assert (offset.encode(-120), offset.decode(b"\x78\x08")) == (b"\x78\x08", -120)
    assert all(offset.decode(offset.encode(value)) == value for value in range(-2047, 2048))
    with pytest.raises(OverflowError):
        offset.encode(-2048)
