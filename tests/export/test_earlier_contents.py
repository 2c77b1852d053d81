"""Exports that release 0.1 wrote still take additions.

The archive has a store with one episode for training and one held out, and that release's export
of it in each format, made with no other option.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from rigd.export.manifest import Manifest
from tests.export.commands import every_byte, ids, refusal, run, withdraw
from tests.export.crafted import FORMATS, contents, craft, rows

ARCHIVE = Path(__file__).with_name("exports-0.1.tar.xz")
WHOLE = ("README.md", "meta/", "provenance/e", "1.0.0/dataset_info.json")


@pytest.fixture(autouse=True)
def _unpacked(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")


@pytest.mark.parametrize("format", FORMATS)
def test_it_gains_episodes_but_no_name_and_none_that_is_held_out(store, tmp_path, format):
    out = tmp_path / format
    before, earlier = contents(out), ids(out)
    new = craft(store, duration_s=1, operator="Zebediah", consent="FORM-7731")
    held = craft(store, duration_s=1, shift="friday", held_out=True)
    printed = run("export", store, out, "--append", "--format", format, "--json").json
    assert (ids(out), printed["left_out"]) == ([*earlier, new.stem], {"test": [held.stem]})
    assert b"zebediah" not in every_byte(out) and b"form-7731" not in every_byte(out)
    assert "2 of the episodes are from an earlier rigd" in " ".join(printed["notes"])
    assert "| Episodes | 3 " in (out / "README.md").read_text()
    after = contents(out)
    assert [n for n in before if before[n] != after[n] and not str(n).startswith(WHOLE)] == []
    shape = json.loads(before[Path("provenance/export.json")])["shape"]
    assert Manifest.load(out).settings.shape.model_dump(mode="json", include=shape.keys()) == shape
    assert run("export", store, out, "--append", "--json").json["added"] == 0


@pytest.mark.parametrize("format", ["lerobot-v3.0", "lerobot-v2.1"])
def test_it_keeps_its_pairing_and_its_statistics_lose_what_is_held_out(store, tmp_path, format):
    out = tmp_path / format
    craft(store, duration_s=0.5)  # The same as its first.
    run("export", store, out, "--append")
    first, added = rows(out, 0), rows(out, 2)
    for key in ("observation.state", "action", "capture.offset_ns.wrist", "capture.time_ns"):
        np.testing.assert_array_equal(added[key], first[key])
    found = json.loads((out / "meta/stats.json").read_text())["action"]
    np.testing.assert_allclose(found["mean"], first["action"].mean(axis=0))
    np.testing.assert_allclose(found["q50"], np.median(first["action"], axis=0))


def test_a_withdrawal_stops_it_after_the_files_are_gone(store, tmp_path):
    for path in store.glob("episodes/*/*.h5"):
        path.unlink()
    craft(store, duration_s=1)
    withdraw(store, "w-1")
    assert "recalled or refused" in refusal("export", store, tmp_path / "mcap", "--append")


def test_its_edited_readme_is_kept(store, tmp_path):
    readme = tmp_path / "mcap/README.md"
    readme.write_text(edited := readme.read_text() + "\nLicence: ours.\n")
    craft(store, duration_s=1)
    run("export", store, tmp_path / "mcap", "--append")
    assert readme.read_text() == edited
