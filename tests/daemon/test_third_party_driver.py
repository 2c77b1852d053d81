"""The example plugin's load cell, through a real daemon, and its episodes once it is gone."""

import shutil

import rigd
from tests.conformance.third_party import LOAD_CELL
from tests.daemon.station import running


def test_its_signal_is_recorded_and_needs_no_driver_afterwards(tmp_path):
    (folder := tmp_path / "rig").mkdir()
    plugin, counts = folder / "cell.py", folder / "counts.txt"
    shutil.copy(LOAD_CELL, plugin)
    counts.write_text("12")
    tables = {
        "plugins": [plugin.name],
        "signals": {"force": {"driver": "load_cell", "path": counts.name, "newtons_per_count": 2}},
        "offload": {"to": str(tmp_path / "away")},
    }
    with running(folder, **tables) as daemon:
        daemon.begin_shift()
        take = daemon.take()
        counts.unlink()
        blocked = daemon.until(lambda status: "driver 'load_cell'" in str(status["reasons"]))
        assert blocked["streams"]["top"]["flowing"]
    assert take["saved"]

    plugin.unlink()
    with rigd.open_episode(take["path"]) as episode:
        assert set(episode.signals["force"]["values"].ravel()) == {24}
        assert "cell.py" in episode.meta["software"]
    (tmp_path / "away").mkdir()
    assert daemon.rigd_in_a_process("offload", "--init").returncode == 0
    refused = daemon.rigd_in_a_process("run")
    assert (refused.returncode, "cell.py did not load" in refused.stderr) == (2, True)
