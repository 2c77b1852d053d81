import struct

from hypothesis import given
from hypothesis import strategies as st

from rigd_drivers.ur import rtde
from tests.ur.emulator import data_packet, packet
from tests.ur.parsing import check_any_bytes, parse_all

steps = st.integers(1, 300)
framed = st.builds(packet, st.sampled_from([b"v", b"O", b"M", b"U", b"?"]), st.binary(max_size=210))


@given(st.lists(st.integers(0, 10**8), max_size=8), steps)
def test_packets_survive_any_division(times_ms, step):
    data = b"".join(data_packet(rtde.OUTPUTS, time_ms / 1000) for time_ms in times_ms)
    chunks = [data[at : at + step] for at in range(0, len(data), step)]
    assert parse_all(chunks) == [time_ms * 10**6 for time_ms in times_ms]


@given(st.lists(framed | st.binary(max_size=20), max_size=4), steps)
def test_any_bytes_give_packets_or_one_clear_error(pieces, step):
    check_any_bytes(b"".join(pieces), step)


@given(st.floats().filter(lambda time_s: not 0 <= time_s < 1e9))
def test_an_impossible_time_is_never_delivered(time_s):
    damaged = packet(b"U", struct.pack(">B25d", 1, time_s, *range(24)))
    assert parse_all([damaged]) == ["sent an impossible time"]
