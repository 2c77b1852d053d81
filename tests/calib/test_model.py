import json

import numpy as np
import pytest

from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration

TOP = {
    "serial": None,
    "model": "pinhole",
    "size": [640, 480],
    "matrix": [[610, 0, 320], [0, 610, 240], [0, 0, 1]],
    "distortion": [0.1, -0.2, 0, 0, 0],
    "rms_px": 0.12,
    "world_from_camera": np.eye(4).tolist(),
}
FILE = {
    "format_version": 1,
    "board": "7x5:40:30:4X4_50",
    "world": "camera:top",
    "arms": {},
    "cameras": {"top": TOP},
}


def load(tmp_path, content, encoding="utf-8"):
    (path := tmp_path / "c.json").write_text(json.dumps(content), encoding)
    return Calibration.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_comes_back_whole_with_keys_of_a_later_version(tmp_path, encoding):
    later = FILE | {"note": "é", "cameras": {"top": TOP | {"readout_ms": 12}}}
    assert json.loads(load(tmp_path, later, encoding).to_json()) == later


def test_the_name_follows_the_content_and_not_the_spelling(tmp_path):
    name = load(tmp_path, FILE).content_hash
    terse = {key: FILE[key] for key in ("cameras", "world", "board")}
    assert load(tmp_path, terse).content_hash == name == "a3e02864b414d36a"
    assert load(tmp_path, FILE | {"cameras": {"top": TOP | {"rms_px": 0.13}}}).content_hash != name


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"world_from_camera": (2 * np.eye(4)).tolist()}, "last row"),
        ({"world_from_camera": np.diag([1, 1, -1, 1]).tolist()}, "rotation"),
        ({"matrix": np.transpose(TOP["matrix"]).tolist()}, "transposed"),
        ({"distortion": [0.1, 0, 0]}, "3 distortion terms"),
        ({"rms_px": float("nan")}, "finite"),
        ({"arm": "left"}, "flange_from_camera"),
    ],
)
def test_a_wrong_camera_is_named(tmp_path, change, complaint):
    with pytest.raises(CalibError, match=f"cameras.top.*{complaint}"):
        load(tmp_path, FILE | {"cameras": {"top": TOP | change}})
