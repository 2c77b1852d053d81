"""`rigd plugins`, as a real process."""

import json
import subprocess
import sys
from pathlib import Path

from tests.plugins.packages import install

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"
RUN = "import rigd.plugins as p, rigd.cli.main as m; p.LOAD_LIMIT_S = {}; m.main()"


def plugins(*arguments, limit_s=60, **options):
    command = [sys.executable, "-c", RUN.format(limit_s), "plugins", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_it_lists_rigds_own_and_the_station_files(tmp_path):
    (tmp_path / "station.toml").write_text(f"plugins = ['{EXAMPLE / 'gripper_closes.py'}']")
    done = plugins("--json", cwd=tmp_path)
    listed = json.loads(done.stdout)
    assert (done.returncode, list(listed)) == (0, ["drivers", "gates", "readers", "exporters"])
    assert {"oak", "realsense", "tap", "uvc"} < {*listed["drivers"]}
    assert {"skew", "dead_joint", "gripper_closes"} < {*listed["gates"]}
    assert listed["readers"] == ["aloha", "lerobot"]
    assert listed["exporters"] == ["aloha", "lerobot-v2.1", "lerobot-v3.0", "mcap", "rlds"]


def test_each_that_fails_is_named_and_the_rest_are_listed(tmp_path):
    source = "import rigd; print('hello'); A = rigd.Exporter('npz', print)"
    environment = install(tmp_path, "chatty", source, exporters={"npz": "chatty:A"})
    install(tmp_path, "crashing", "import os; os.abort()", drivers={"cam": "crashing:A"})
    (clash := tmp_path / "clash.py").write_text("import rigd; A = rigd.Gate('skew', print)")
    done = plugins("--json", "--plugin", clash, env=environment, cwd=tmp_path)
    assert done.returncode == 1
    assert "npz" in json.loads(done.stdout)["exporters"]
    assert "The plugin crashing did not load (it crashed its process)" in done.stderr
    assert f"The gate 'skew' of {clash} has the name of a gate of rigd" in done.stderr


def test_one_that_hangs_with_the_interpreters_lock_is_ended(tmp_path):
    (file := tmp_path / "hangs.py").write_text("import ctypes; ctypes.PyDLL(None).sleep(600)")
    done = plugins("--plugin", file, limit_s=1, cwd=tmp_path, timeout=60)
    assert (done.returncode, "rigd: aloha, lerobot\n" in done.stdout) == (1, True)
    assert f"The plugin {file} did not load (it took over 1 s)" in done.stderr
