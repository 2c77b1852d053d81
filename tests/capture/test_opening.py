"""A third party's device, as a worker opens it."""

import hashlib
from contextlib import closing

import pydantic
import pytest

from rigd.capture import opening
from rigd.daemon import host
from rigd_drivers.device import DeviceError
from tests.conformance.third_party import ACME, acme, station_with


def read_twice(folder, section, **code):
    station = station_with(folder, ACME, **{section: {"unit": acme(**code)}})
    with closing(opening.open_device(station, "unit")) as device:
        return [*device.read(1), *device.read(1)]


def test_a_buffer_that_the_driver_reuses_changes_no_earlier_sample(tmp_path):
    _, *frames = read_twice(tmp_path, "cameras")
    _, *readings = read_twice(tmp_path, "arms")
    assert [frame.pixels.max() for frame in frames] == [1, 2]
    assert [reading.values.tolist() for reading in readings] == [[1, 1], [2, 2]]


def described(**changes):
    return f"[stream.model_copy(update={changes})]"


def reading(stamp="stamp", values="[1, 2]"):
    return f"[stream, rigd.Reading('unit', {stamp}, {values})]"


@pytest.mark.parametrize(
    ("section", "call", "code", "says"),
    [
        ("signals", "open", "1 / 0", "failed .ZeroDivisionError"),
        ("signals", "read", "__import__('sys').exit(3)", "failed .SystemExit"),
        ("signals", "close", "{}['port']", "failed .KeyError"),
        ("signals", "read", "None", "gave a NoneType and not a list"),
        ("signals", "read", "[3.5]", "gave a float, which is neither"),
        ("signals", "read", "[sample]", "before describing"),
        ("signals", "read", described(name="force"), "no stream called unit"),
        ("signals", "read", described(units=("N",)), "one unit for each name"),
        ("signals", "read", described(rate_hz=0), "must be a positive number"),
        ("arms", "read", described(limits={"c": (0, 1)}), "'c' is not in 'names'"),
        ("signals", "read", reading(values="[1]"), r"shape \(1,\) for 2 channels"),
        ("signals", "read", reading(values="['a', 'b']"), "failed .ValueError"),
        ("signals", "read", reading("7"), "failed .AttributeError"),
        ("signals", "read", reading("rigd.Stamp(time.time_ns(), 1)"), "not from time.monotonic_ns"),
        ("signals", "read", reading("rigd.Stamp(time.monotonic(), 1)"), "host_ns is not a whole"),
        ("signals", "read", reading("rigd.Stamp(stamp.host_ns, 2**70)"), "seq is not a whole"),
        ("signals", "read", f"{described(clock_source='device')} + [sample]", "no device_ns"),
        ("signals", "read", "[rigd.CameraStream(name='a', width=2, height=2)]", r"\[cameras\]"),
        ("cameras", "read", described(width=63), "not even"),
        ("cameras", "read", f"{described(width=32)} + [sample]", r"\(48, 64, 3\) .* of 32x48"),
        ("cameras", "read", reading(), "a Reading for 'unit', which takes a Frame"),
    ],
)
def test_an_error_or_rubbish_names_the_plugin(tmp_path, monkeypatch, section, call, code, says):
    if "no stream called" in says:
        monkeypatch.setattr(opening, "DESCRIBED_WITHIN_S", 0)
    with pytest.raises(DeviceError, match=f"The driver 'acme' of .*acme.py .*{says}"):
        read_twice(tmp_path, section, **{f"on_{call}": code})


def test_an_episode_records_the_plugin_s_file_and_packages(tmp_path):
    versions = host.software(station_with(tmp_path, ACME, signals={"unit": acme()}))
    assert versions["pydantic"] == pydantic.VERSION
    assert hashlib.sha256(ACME.read_bytes()).hexdigest()[:12] == versions["acme.py"]
