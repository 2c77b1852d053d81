"""A third party's exporter gets what rigd's own get, and none of its faults harms an export."""

import csv
import json

import numpy as np
import pytest

from rigd.errors import RigdError
from rigd.export.options import Options
from rigd.export.run import export
from rigd.plugins import Plugins
from tests.export import truth
from tests.export.commands import every_byte, ids, refusal, run, withdraw
from tests.export.crafted import Listed, contents, craft, depth, frame_times, ref, rows

SIMPLE = """
import csv, json
import numpy as np
from rigd import Exporter

def write_csv(episode, path):
    print("chatter")
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["time_ns", *episode.names["state"], episode.task])
        table.writerows([at, *row] for at, row in zip(episode.time_ns, episode.vectors["state"]))

def write_arrays(episode, path):
    path.mkdir()
    for name in episode.cameras + episode.depth:
        np.save(path / name, list(episode.pictures(name)))
    (path / "about.json").write_text(json.dumps([episode.fps, episode.units, episode.provenance]))

CSV = Exporter("csv", write_csv, ".csv")
ARRAYS = Exporter("arrays", write_arrays, fps=10, units="radians")
"""
FAULTY = """
import ctypes, multiprocessing, sys, time
import rigd.jobs
from rigd import Exporter

if multiprocessing.parent_process():
    rigd.jobs.FROZEN_GRACE_S = 0.2

def write(episode, path):
    {body}

CSV = Exporter("csv", write, ".csv", time_limit_s={time_limit_s})
"""


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "formats.py").write_text(SIMPLE)
    return ("--plugin", path)


def test_it_gets_the_rows_the_privacy_and_the_additions_of_rigds_own(store, tmp_path, out, plugin):
    first = craft(store, duration_s=0.5, operator="Zebediah", consent="C-1", task="wave, Zebediah")
    held = craft(store, duration_s=0.5, shift="friday", held_out=True)
    printed = run("export", store, out, "--format", "csv", *plugin, "--json").json
    assert (printed["format"], printed["left_out"]) == ("csv", {"test": [held.stem]})
    head, *lines = csv.reader((out / "episode_000000.csv").read_text().splitlines())
    assert head == ["time_ns", *truth.NAMES, "wave, [name]"]
    assert b"zebediah" not in every_byte(out)
    run("export", store, tmp_path / "lerobot")
    expected = rows(tmp_path / "lerobot")
    assert [int(line[0]) for line in lines] == expected["capture.time_ns"].tolist()
    state = np.array([line[1:] for line in lines], np.float32)
    np.testing.assert_array_equal(state, expected["observation.state"])
    later = craft(store, duration_s=0.5)
    assert "made with --format csv. Install" in refusal("export", store, out, "--append")
    run("export", store, out, "--append", *plugin)
    assert ids(out) == [first.stem, later.stem] and (out / "episode_000001.csv").is_file()
    withdraw(store, "C-1")
    assert "since been recalled" in refusal("export", store, out, "--append", *plugin)


def test_workers_write_its_folders_of_pictures_when_the_station_file_names_it(store, out, plugin):
    path = craft(store, depth("top", frame_times("top", 0.5)), duration_s=0.5)
    config = plugin[1].with_name("mine.toml")
    config.write_text('plugins = ["formats.py"]\n')
    run("export", store, out, "--format", "arrays", "--config", config, "--jobs", 2)
    folder = out / "episode_000000"
    fps, units, provenance = json.loads((folder / "about.json").read_text())
    assert (fps, units["action"], provenance["id"]) == (10, ["rad", "rad", "fraction"], path.stem)
    shown = [truth.number_in(picture, "wrist") for picture in np.load(folder / "wrist.npy")]
    assert shown == [0, 3, 6, 9, 12]
    np.testing.assert_allclose(np.load(folder / "top_depth.npy")[1], truth.depth(3) / 1000, 1e-6)


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (
            "path.write_text('half'); episode.vectors['torque']",
            "failed in write (KeyError: 'torque')",
        ),
        ("sys.exit()", "(SystemExit"),
        ("episode.pictures('wrst')", "Did you mean 'wrist'?"),
        ("path.write_text('half'); time.sleep(3)", "hung in write"),
        ("pass", "wrote nothing"),
        ("path.mkdir(); (path / 'empty').touch()", "wrote nothing"),
        ("path.with_suffix('.npz').write_text('1')", "wrote episode_000001.npz"),
        (")", "SyntaxError"),
    ],
)
def test_a_fault_is_named_and_changes_nothing(store, tmp_path, out, plugin, body, told):
    export_with(plugin[1], craft(store, duration_s=0.2), out)
    added = craft(store, duration_s=0.2)
    faulty = faulty_file(tmp_path, body, 0.05 if "sleep" in body else None)
    before, recorded = contents(out), added.read_bytes()
    with pytest.raises(RigdError) as error:
        export_with(faulty, added, out)
    assert told in str(error.value) and str(faulty) in str(error.value)
    assert (contents(out), added.read_bytes()) == (before, recorded)
    assert not list(tmp_path.glob(".*"))


def test_one_that_freezes_its_process_is_named(store, tmp_path, out):
    """A function of a PyDLL holds the interpreter's lock. The worker ends, as in a crash."""
    craft(store, duration_s=0.2)
    faulty = faulty_file(tmp_path, "path.write_text('half'); ctypes.PyDLL(None).sleep(600)", 0.05)
    error = refusal("export", store, out, "--format", "csv", "--plugin", faulty)
    assert f"The exporter 'csv' of {faulty} failed (the process crashed, froze" in error
    assert not out.exists() and not list(tmp_path.glob(".*"))


def faulty_file(folder, body, time_limit_s):
    (path := folder / "faulty.py").write_text(FAULTY.format(body=body, time_limit_s=time_limit_s))
    return path


def export_with(file, episode, out):
    """Exports in this process, which is quicker than the command's workers."""
    export(
        Listed([ref(episode)]), out, Options(format="csv"), append=True, plugins=Plugins((file,))
    )


def test_neither_an_export_nor_a_store_names_code_to_run(store, tmp_path, out):
    trap = tmp_path / "trap.py"
    trap.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    craft(store, duration_s=0.2)
    (store / "station.toml").write_text(f'plugins = ["{trap}"]\n')
    run("export", store, out, "--format", "mcap")
    settings = json.loads((path := out / "provenance/export.json").read_text())
    settings["options"] |= {"format": str(trap), "plugins": [str(trap)]}
    path.write_text(json.dumps(settings | {"plugins": [str(trap)]}))
    assert "There is no exporter" in refusal("export", store, out, "--append")
    assert not (tmp_path / "ran").exists()
