"""A third party's driver in the station file, `rigd init` and `rigd doctor`."""

import os
import re
from pathlib import Path

import pytest
from serial.tools import list_ports

from rigd.config.station import load_station
from rigd.errors import RigdError
from rigd.plugins import Plugins
from rigd.setup import attached
from rigd.setup.doctor import examine, wiring
from rigd.setup.new_station.create import create_from_devices
from tests.cameras.v4l2_kernel import stand_in_kernel
from tests.conformance.third_party import ACME, acme, station_with
from tests.setup.test_choices import Scripted


@pytest.fixture(autouse=True)
def _nothing_else_is_plugged_in(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(list_ports, "comports", list)
    with stand_in_kernel(tmp_path_factory.mktemp("kernel")):
        yield


def plugin(folder, keys, settings=""):
    text = f"import time, rigd\nclass S(rigd.DeviceSettings):\n    port: int = 1\n    {settings}\n"
    (folder / "mine.py").write_text(f"{text}DRIVER = rigd.Driver('mine', print, {keys})")
    return folder / "mine.py"


def test_init_writes_what_it_discovers(tmp_path, monkeypatch):
    monkeypatch.setattr("rigd.setup.new_station.dialogue.wait_for_press", lambda timeout_s: None)
    manual = (Path(__file__).parents[2] / "docs/devices.md").read_text()
    (grey := tmp_path / "grey.py").write_text(re.findall(r"(?s)```python(.*?)```", manual)[0])
    dialogue = Scripted("left", "left_state", "force", "wrist", "grey")
    station = create_from_devices(tmp_path, Plugins((ACME, grey)), dialogue)
    station.require_drivers()
    assert station.required_streams == ("wrist", "grey", "left_state", "force")
    assert (station.cameras["wrist"].arm, station.preset) == ("left", "standard")
    assert all((tmp_path / f"camera-views/{name}.jpg").stat().st_size for name in station.cameras)


def test_the_doctor_names_each_broken_plugin_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(examine, "MEASURE_S", 2)
    monkeypatch.setattr(examine, "SETTLE_S", 0)
    signals = {
        "hangs": acme(on_read="time.sleep(99)"),
        "crashes": acme(on_open="os._exit(1)"),
        "stays_open": acme(on_close="1 / 0"),
        "unloaded": {"driver": "mine"},
    }
    gate = tmp_path / "gate.py"
    gate.write_text(
        f"import os\nwith open('{gate}.ran', 'a') as f: print(os.getpid(), file=f)\n1/0"
    )
    files = [str(gate), str(ACME), str(plugin(tmp_path, "signal=int"))]
    station = station_with(tmp_path, ACME, plugins=files, signals=signals)
    station.require_drivers(may_be_broken=True)
    notes = examine.examine(station, progress=print)
    said = {(n.subject, n.level, n.message.replace(str(ACME), "FILE")[:52]) for n in notes}
    assert said >= {
        ("hangs", "problem", "The driver 'acme' of FILE hangs. Unplug the device, "),
        ("crashes", "problem", "The driver 'acme' of FILE crashed. Update its SDK."),
        ("stays_open", "ok", "It delivers samples."),
        ("stays_open", "warning", "The driver 'acme' of FILE failed (ZeroDivisionError:"),
        ("stays_open", "warning", "1 streams run hot."),
    }
    [unloaded] = (note for note in notes if note.subject == "unloaded")
    assert unloaded.level == "problem"
    assert "mine.py did not load (TypeError: `signal` takes a subclass" in unloaded.message
    refusing = [n.message for n in notes if (n.check, n.level) == ("plugin", "problem")]
    assert "gate.py did not load (ZeroDivisionError" in refusing[0]
    [importer_pid] = (tmp_path / "gate.py.ran").read_text().split()
    assert int(importer_pid) != os.getpid()


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("time.sleep(2)", "gave no answer"),
        ("None", "not iterable"),
        ("['a sensor']", "must be a rigd."),
        ("[rigd.FoundDevice('toaster', 'T', {})]", "failed"),
    ],
)
def test_a_bad_answer_names_the_plugin_and_hides_no_other(tmp_path, monkeypatch, answer, says):
    monkeypatch.setattr(attached, "ANSWER_LIMIT_S", 1 if "sleep" in answer else 60)
    file = plugin(tmp_path, f"signal=S, discover=lambda: {answer}, diagnose=lambda *_: {answer}")
    found = attached.find_attached(Plugins((file, ACME)))
    station = station_with(tmp_path, file, signals={"unit": {"driver": "mine"}})
    [problem], [note] = found.problems, wiring.driver_notes(station, "unit", [])
    assert len(found.devices) == 3
    for message in (problem, note.message):
        assert f"driver 'mine' of {file}" in message
        assert says in message


def test_a_found_table_that_its_own_driver_refuses_is_not_written(tmp_path):
    file = plugin(
        tmp_path, "signal=S, discover=lambda: [rigd.FoundDevice('signal', 'T', {'a': 1})]"
    )
    found = attached.find_attached(Plugins((file,)))
    assert not found.devices
    assert "refuses its own table for T: a: Unknown key" in found.problems[0]


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("oops(", "mine.py did not load"),
        ("def streams(self, name): return name", "driver 'mine' of .* failed"),
        ("def streams(self, name): return ()", "gives no stream"),
        ("def model_post_init(self, _): {}[1]", "driver 'mine' of .* failed .KeyError"),
    ],
)
def test_a_broken_driver_stops_only_what_requires_it(tmp_path, settings, says):
    plugin(tmp_path, "signal=S", settings)
    (tmp_path / "station.toml").write_text(
        'plugins = ["mine.py"]\noffload.to = "away"\nsignals.force.driver = "mine"\n'
        "gates.joint_gap.streams.force_x.limit = 5"
    )
    station = load_station(tmp_path)
    assert station.offload.to == "away"
    with pytest.raises(RigdError, match=f"station.toml: signals.force.*{says}"):
        station.require_drivers()


def test_a_plugin_s_keys_are_checked_as_rigd_s_own_are(tmp_path):
    with pytest.raises(RigdError, match=r"signals.a.prot: Unknown key. Did you mean 'port'"):
        station_with(
            tmp_path, plugin(tmp_path, "signal=S"), signals={"a": {"driver": "Mine", "prot": 1}}
        )


def test_a_command_that_opens_no_device_runs_no_plugin_but_checks_the_rest(tmp_path):
    plugin(tmp_path, "signal=S", "open(__file__ + '.ran', 'w').close()")
    text = 'plugins = ["mine.py"]\nsignals.force.driver = "mine"\ngates.mine.limit = 1\n'
    (tmp_path / "station.toml").write_text(text + 'setup.arms.a.driver = "mine"')
    assert load_station(tmp_path, runs_plugins=False).store_root == tmp_path
    (tmp_path / "station.toml").write_text(text + '[arms.a]\ndriver = "sim"\nstore = "b"')
    with pytest.raises(RigdError, match="key of the whole file"):
        load_station(tmp_path, runs_plugins=False)
    assert not (tmp_path / "mine.py.ran").exists()
