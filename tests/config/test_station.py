import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from rigd.config.location import find_store, plugin_files
from rigd.config.station import Station, digest, load_station, station_from
from rigd.errors import RigdError
from rigd.setup import templates

TOP = '[cameras.top]\ndriver = "sim"\n'


def load(folder, content):
    file = folder / "station.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    station = load_station(file)
    station.require_drivers()
    return station


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    text = templates.simulated_station().replace('"sim"', '"ロボット 1"', 1)
    windows = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    assert load(tmp_path, windows) == load(tmp_path, text)
    assert load(tmp_path, text.replace("\n", "\r")) == load(tmp_path, text)
    assert load(tmp_path, windows).name == "ロボット 1"


def test_case_and_stray_spaces_in_a_value_change_nothing(tmp_path):
    text = """
        preset = "{}"
        store = "{}"
        cameras.top = {{ driver = "{}", serial = "{}" }}
        arms.main = {{ driver = "replay", dataset = "set", roles = ["state", "{}"] }}
        gates.skew.effect = "{}"
        pedals.foot = {{ driver = "{}", device = "Pedal", keys.b = "{}" }}
    """
    plain = load(
        tmp_path, text.format("webcam", "Data", "uvc", "A1b", "command", "flag", "pedal", "mark")
    )
    typed = text.format("WebCam", "Data ", " UVC", " A1b ", "Command", "FLAG", "Pedal ", "Mark")
    assert load(tmp_path, typed) == plain
    assert find_store(tmp_path) == plain.store_root


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('presett = "webcam"', "presett: Unknown key. Did you mean 'preset'?"),
        ('preset = "Webcan"', "preset: 'Webcan' is not known. Did you mean 'webcam'?"),
        ('name = " "', "name: This is empty."),
        ('[offload]\nto = ""', "offload.to: This is empty."),
        ('plugins = "a.py"', "plugins: Give a list of files"),
        pytest.param("#" * 300_000, "is over 256 KiB", id="huge"),
        ("[camera.top]", "camera: Unknown key. Did you mean 'cameras'?"),
        (TOP + "fsp = 30", "cameras.top.fsp: Unknown key. Did you mean 'fps'?"),
        (TOP + "FPS = 30", "cameras.top.FPS: Unknown key. Did you mean 'fps'?"),
        (TOP + "fps = -1", "cameras.top.fps: This should be greater than 0, not -1."),
        (TOP + "fps = nan", "cameras.top.fps: This should be"),
        (TOP + "fps = true", "cameras.top: `fps` takes a number, not true."),
        (
            '[cameras.top]\ndriver = "realsens"',
            "top.driver: 'realsens' is not known. Did you mean 'realsense'?",
        ),
        ('[arms.a]\ndriver = "uvc"', "arms.a.driver: 'uvc' is not known."),
        ('[signals.a]\ndriver = "ft"', "'ft' is not known. If it is a plugin's, install that"),
        (TOP + 'preset = "webcam"', "cameras.top.preset: This is a key of the whole file."),
        ("cameras.top = 3", "cameras.top: This should be a table"),
        ('[pedals.a]\ndriver = "pedl"', "a.driver: 'pedl' is not known. Did you mean 'pedal'?"),
        ("[cameras.top]\nfps = 30", "cameras.top: This table has no `driver` key."),
        ('[cameras."Top cam"]\ndriver = "sim"', "'Top cam' cannot be a name."),
        (
            '[pedals.a]\ndriver = "pedal"\ndevise = "x"',
            "pedals.a.devise: Unknown key. Did you mean 'device'?",
        ),
        ('[tap]\nrequire = ["a"]', "tap.require: Unknown key. Did you mean 'required'?"),
        ("[gates.skeew]\nlimit = 1", "Did you mean 'skew'?"),
        ("[gates.skew]\nlimt = 1", "gates.skew.limt: Unknown key. Did you mean 'limit'?"),
        (
            TOP + "[gates.skew.streams.tpo]\nlimit = 1",
            "streams.tpo: No such stream. Did you mean 'top'?",
        ),
        (TOP + '[arms.top]\ndriver = "sim"', "The name 'top' is taken."),
        (
            TOP + 'arm = "mian"\n[arms.main]\ndriver = "sim"',
            "cameras.top.arm: No such arm. Did you mean 'main'?",
        ),
        ('[gates.complete]\neffect = "flag"', "always refused"),
        ("check = true", "check: This should be a table, such as [check]."),
        ("name = bench", "is not valid TOML"),
        ('name = "é"'.encode("utf-16"), "Save it as UTF-8."),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(tmp_path, text, message):
    with pytest.raises(RigdError, match=re.escape(message)) as error:
        load(tmp_path, text)
    assert str(tmp_path / "station.toml") in str(error.value)


def test_the_store_is_found_from_the_file_and_not_from_where_one_stands(tmp_path):
    station = load(tmp_path, 'store = "data/../episodes 2"\n[setup]\nmounted = 2026-03-02')
    assert station.store_root == find_store(tmp_path) == tmp_path / "episodes 2"
    assert station.setup == {"mounted": "2026-03-02"}
    with pytest.raises(RigdError, match="rigd init"):
        find_store(tmp_path / "missing.toml")


def test_plugin_files_start_at_the_station_file_and_are_stored_only_if_named(tmp_path):
    (tmp_path / "my gates.py").touch()
    station = load(tmp_path, 'plugins = ["my gates.py ", "./my gates.py"]')
    assert station.plugin_set.files == plugin_files(tmp_path) == (tmp_path / "my gates.py",)
    frozen = station.model_dump(mode="json", exclude_unset=True)
    assert station_from(frozen, station.file).plugin_set == station.plugin_set
    assert "plugins" not in load(tmp_path, "").model_dump()


def test_a_wrong_driver_is_listed_with_the_other_mistakes(tmp_path):
    with pytest.raises(RigdError, match=r"(?s)top.driver: 'uvk'.*b.fsp: Unknown.*presett: Unknown"):
        load(tmp_path, 'presett = 1\ncameras.top.driver = "uvk"\ncameras.b = {driver="sim", fsp=1}')


def test_a_released_station_file_is_stored_as_rigd_0_1_stored_it():
    station = load_station(Path(__file__).parents[1] / "surface/stores/0.1")
    added_since = {"recording": {"max_rows_mb"}, "arms": {"main": {"contact"}}}
    assert digest(station.model_dump(mode="json", exclude=added_since)).startswith(
        "32cd7546e6f70ed7"
    )


def test_reading_a_station_loads_only_its_drivers_and_no_sdk(tmp_path):
    load(tmp_path, 'cameras.a = {driver="oak", serial=1}\ncameras.b = {driver="uvc", serial=2}')
    code = (
        "import sys, rigd.config.station as s; s.load_station(None).require_drivers();"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split())
    assert {name for name in loaded if name.endswith(b".plugin") and b"rigd" in name} == {
        b"rigd_drivers.cameras.oak.plugin",
        b"rigd_drivers.cameras.uvc.plugin",
    }
    assert not loaded & {b"cv2", b"depthai", b"pyrealsense2", b"av", b"serial", b"zmq"}


def test_init_never_overwrites(tmp_path):
    load(tmp_path, TOP)
    with pytest.raises(RigdError, match="exists already"):
        templates.create_station(tmp_path, templates.simulated_station())
    assert (tmp_path / "station.toml").read_text() == TOP


WORDS = st.sampled_from(
    [*Station.model_fields, "driver", "sim", "top", "skew", "limit", "streams", "~no"]
)
VALUES = st.recursive(
    WORDS | st.text(max_size=3) | st.integers(-9, 9) | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(st.dictionaries(WORDS, VALUES, max_size=2))
def test_any_table_loads_or_gets_a_sentence(tmp_path_factory, table):
    try:
        assert load(tmp_path_factory.getbasetemp(), tomli_w.dumps(table)).store_root.is_absolute()
    except RigdError as error:
        assert str(error).endswith((".", "?"))


def test_the_manual_has_every_key_that_is_not_a_devices():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    for name, field in Station.model_fields.items():
        assert re.search(rf"`\[?{name}\b", manual), name
        if isinstance(field.default, BaseModel):
            assert [
                key for key in type(field.default).model_fields if f"`{key}`" not in manual
            ] == []


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ('[setup]\nfingers = "soft"\npreset = "webcam"', r"setup.preset: .* above the first"),
        ('[setup]\ncards = "cards"', r"setup.cards: .* above the first"),
        ('[setup]\nstore = "/data"', r"setup.store: .* above the first"),
        ('[setup.lamp]\npreset = "Webcam"', r"setup.lamp.preset: .* above the first"),
        ('[setup.arms.left]\ncards = ".."', r"setup.arms.left.cards: .* above the first"),
        ("[setup]\nrecording.sound = false", r"Write \[recording\]"),
        ('[setup.cameras.top]\ndriver = "sim"', r"Write \[cameras\]"),
        ("[setup]\ngates.skew.limit = 20", r"Write \[gates\]"),
        ('[setup]\nplugins = ["gates.py"]', r"setup.plugins: .* above the first"),
        ('[video]\nplugins = ["gates.py"]', r"video.plugins: .* above the first"),
        ('[video]\npreset = "webcam"', r"video.preset: .* above the first"),
    ],
)
def test_a_setting_that_a_table_above_it_would_swallow_is_refused(tmp_path, text, fix):
    with pytest.raises(RigdError, match=fix):
        load(tmp_path, text)


def test_setup_may_still_describe_cameras_and_arms(tmp_path):
    station = load(tmp_path, '[setup]\ncameras = "on the bar"\narms = 2\nvideo.lamp = "left"')
    assert load(tmp_path, '[setup]\nplugins = ["gazebo"]').setup == {"plugins": ["gazebo"]}
    assert station.setup == {"cameras": "on the bar", "arms": 2, "video": {"lamp": "left"}}


def test_a_part_of_the_rig_may_have_a_name_a_preset_and_a_store(tmp_path):
    lamp = {"name": "ring", "preset": "warm", "store": "the corner shop"}
    text = "[setup.lamp]\n" + "".join(f'{key} = "{value}"\n' for key, value in lamp.items())
    assert load(tmp_path, text).setup == {"lamp": lamp}


def test_a_stored_table_with_a_swallowed_key_still_opens(tmp_path):
    station = station_from({"setup": {"preset": "webcam"}}, tmp_path / "station.toml")
    assert (station.preset, station.setup) == ("standard", {"preset": "webcam"})
