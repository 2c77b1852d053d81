"""Learned lenses and poses reach an export, and never pass for a board's calibration."""

import json

import numpy as np
from mcap.reader import make_reader
from scipy.spatial.transform import Rotation

from tests.export.commands import run
from tests.export.crafted import craft
from tests.export.test_mcap import CALIBRATION, QUARTER_TURN, read

LENS = {
    "size": [96, 64],
    "matrix": [[80, 0, 47.5], [0, 80, 31.5], [0, 0, 1]],
    "distortion": [-0.05, 0.01, 0, 0],
    "focal_error_px": 1.5,
    "readout_ms": 12,
}
FAR = {"base_from_camera": np.eye(4).tolist(), "error_mm": 30, "error_deg": 2}
LEARNED = {
    "top": LENS | {"arms": {"far": FAR, "main": FAR | {"error_mm": 6}}},
    "wrist": LENS
    | {
        "arms": {
            "main": {"flange_from_camera": QUARTER_TURN, "error_mm": 40, "error_deg": 1},
            "far": FAR,
        }
    },
}


def record_of(out):
    return json.loads((out / "provenance/episodes.jsonl").read_text())


def test_an_uncalibrated_stations_geometry_is_marked_and_has_its_error(store, out):
    craft(store, duration_s=1, learned_geometry=LEARNED)
    told = run("export", store, out, "--format", "mcap").err
    record, topics = record_of(out), read(out)
    assert record["calibration"] is None and not (out / "provenance/calibrations").exists()
    kept = json.loads((out / record["learned_geometry"]).read_text())
    assert {each["source"] for each in kept.values()} == {"learned"}
    assert kept["top"]["arms"]["main"]["error_mm"] == 6 and kept["top"]["focal_error_px"] == 1.5
    assert not topics["/tf"] and not topics["/cameras/top/calibration"]
    ((_, lens),), ((_, pose),) = topics["/learned/top/calibration"], topics["/learned/wrist/tf"]
    assert (list(lens.K), list(lens.D)) == ([*np.ravel(LENS["matrix"])], [*LENS["distortion"], 0])
    assert (pose.parent_frame_id, pose.child_frame_id) == ("main_flange", "wrist")
    turn = Rotation.from_quat([getattr(pose.rotation, axis) for axis in "xyzw"])
    np.testing.assert_allclose(turn.as_matrix(), np.array(QUARTER_TURN)[:3, :3], atol=1e-9)
    assert topics["/learned/top/tf"][0][1].parent_frame_id == "main_base"
    with (out / "episode_000000.mcap").open("rb") as file:
        reader = make_reader(file)
        about = {each.topic: each.metadata for each in reader.get_summary().channels.values()}
        attached = {each.name: json.loads(each.data) for each in reader.iter_attachments()}
    assert about["/learned/top/tf"] == {"source": "learned", "error_mm": "6.0", "error_deg": "2.0"}
    assert attached["learned_geometry.json"] == kept and "calibration.json" not in attached
    for text in (told, card := (out / "README.md").read_text()):
        assert "learned from motion. They are no calibration" in text
    assert "| Calibrations | 0; 1 episodes have none |" in card


def test_a_camera_that_a_board_calibrated_has_only_that(store, out):
    craft(store, duration_s=1, learned_geometry=LEARNED, calibration=CALIBRATION)
    run("export", store, out)
    record = record_of(out)
    assert [*json.loads((out / record["calibration"]).read_text())["cameras"]] == ["top"]
    assert [*json.loads((out / record["learned_geometry"]).read_text())] == ["wrist"]
