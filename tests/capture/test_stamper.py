import numpy as np

from rigd.capture.stamper import Stamper
from rigd.episode.rows import ABSENT, RowBuffer
from rigd_drivers.samples import Frame, Reading, Stamp
from rigd_drivers.streams import CameraStream, DepthStream, JointStream

MS = 1_000_000


def test_depth_gets_its_cameras_time_though_it_arrives_later_and_the_clock_wraps():
    clock = {"width": 2, "height": 2, "clock_source": "device", "clock_wrap_ns": 1500 * MS}
    colour = Stamper(CameraStream(name="top", **clock))
    depth = Stamper(DepthStream(name="top_depth", camera="top", scale_m=0.001, **clock))
    depth.camera = colour
    for seq in range(100):
        event_ns = seq * 33 * MS

        def time_ns(stamper, device_ns, delay_ms):
            stamp = Stamp(event_ns + delay_ms * MS, seq, device_ns % (1500 * MS))  # noqa: B023
            return stamper.stamp([Frame("", stamp, np.zeros(1), "z16")], 40 * MS)[0].time_ns[0]

        assert time_ns(colour, event_ns, 40) == event_ns
        assert time_ns(depth, event_ns + 20 * MS, 75) == event_ns + 20 * MS


def test_a_column_that_only_some_rows_have_is_padded_not_shifted():
    stamper = Stamper(JointStream(name="a", role="state", arm="a", names=["j"], units=["rad"]))
    plain = Reading("a", Stamp(1, 0), np.array([1.0]))
    rich = Reading("a", Stamp(2, 1, exposure_ns=7), np.array([2.0]), velocity=np.array([3.0]))
    buffer = RowBuffer("a")
    for each in (plain, rich, plain):
        buffer.add(stamper.stamp([each], 0)[0].pack())
    rows = buffer.rows()
    assert rows.columns["exposure_ns"].tolist() == [ABSENT, 7, ABSENT]
    assert np.array_equal(rows.columns["velocity"], [[np.nan], [3], [np.nan]], equal_nan=True)
    assert "effort" not in rows.columns
