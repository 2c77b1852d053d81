"""`rigd audit` as its users run it."""

import json
import re
from html.parser import HTMLParser

import pytest
from typer.testing import CliRunner

from rigd.cli.commands.audit import app
from rigd.errors import RigdError
from tests.audit.rigs import LAG_MS, filmed
from tests.datasets import sets
from tests.fleet.stores import rigd

SKEW_MS = 100
CAMERA = "[red]<b>Top"


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Episode 3 is late, 4 has lost its video, and 9 is late too."""
    folder = tmp_path_factory.mktemp("audit")
    names, columns = filmed(9, SKEW_MS)
    columns[f"observation.images.{CAMERA}"] = columns.pop(sets.TOP)
    short = {key: column[:5] for key, column in columns.items()}
    episodes = {3: columns, 4: short, 9: {key: column[30:] for key, column in columns.items()}}
    root = sets.write_lerobot(folder / "set", episodes, names=names, codec="libx264", crf=18)
    next(root.rglob("episode_000004.mp4")).write_bytes(b"junk")
    before = contents(root)
    run = rigd("audit", root, "--json", "--html", folder / "report.html", "--jobs", 2)
    assert contents(root) == before
    return root, run, (folder / "report.html").read_text()


def test_json_has_the_skew_of_each_episode_and_of_all(audited):
    _, run, _ = audited
    report = json.loads(run.out)
    assert run.status == 1
    first, broken, last = report["episodes"]
    assert [(e["episode"], e["id"]) for e in report["episodes"]] == [(3, "3"), (4, "4"), (9, "9")]
    for episode in (first, last):
        camera = episode["cameras"][CAMERA]
        assert (episode["saved"], camera["verdict"]) == (False, "fail")
        assert camera["skew_ms"] == pytest.approx(SKEW_MS, abs=10)
        assert episode["lag_ms"] == pytest.approx(LAG_MS, abs=5)
        assert [g["name"] for g in episode["gates"] if g["effect"] != "none"] == ["skew"]
    assert "episode_000004.mp4" in broken["damaged"] and not broken["saved"]
    assert report["cameras"][CAMERA]["skew_ms"] == pytest.approx(SKEW_MS, abs=10)
    assert re.search(r"camera is \d+ ms late in 2 of 2 episodes", report["conclusions"][1])


def test_the_page_stands_alone_and_keeps_names_as_text(audited):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.append((name, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(audited[2])
    assert CAMERA in texts
    assert {"svg", "img", "polyline", "circle"} <= {name for name, _ in tags}
    ids = {f"#{attributes['id']}" for _, attributes in tags if "id" in attributes}
    for _, attributes in tags:
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#e3") in ids


def test_the_table_and_status_of_a_set_with_nothing_wrong(tmp_path):
    columns = {"observation.state": sets.path(6, 90), "action": sets.path(6, 90, 2)}
    run = rigd("audit", sets.write_lerobot(tmp_path, {0: columns, 1: columns}), "--episodes", 1)
    assert (run.status, run.err) == (0, "")
    assert re.search(r"^1 +saved +67\b", run.out, re.M)
    assert run.out.endswith("rigd would save 1 of 1 episode.\n")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["{root}/nowhere"], "does not exist"),
        (["{root}", "--html", "{root}/meta/report.html"], "never writes into"),
        (["{root}", "--html", "{root}-absent/report.html"], "cannot be written"),
        (["{root}", "--state", "qpos"], "no numeric column 'qpos'.*observation.state"),
        (["{root}", "--camera", "wrist"], "no camera 'wrist'"),
        (["{root}", "--episodes", "first"], "like 0-9,12"),
        (["{root}", "--episodes", "5-8"], "It has 3 to 9"),
        (["{root}", "--plugin", "absent.py"], "absent.py is not a file"),
        (["{root}", "--fps", "nan"], "--fps must lie"),
        (["{root}", "--arm", "so102"], "'so102' is neither a URDF file nor one of: so100"),
        (["{root}", "--arm", "so101:jaw"], "Only a URDF takes a link"),
        (["{root}", "--arm", "left="], "takes MODEL or ARM=MODEL"),
        (["{root}", "--arm", "=so101"], "takes MODEL or ARM=MODEL"),
        (["{root}", "--arm", "a=yam", "--arm", "a=none"], "gives a two models"),
    ],
)
def test_mistakes_are_explained(audited, arguments, says):
    with pytest.raises(RigdError, match=says):
        filled = [each.format(root=audited[0]) for each in arguments]
        CliRunner().invoke(app, filled, catch_exceptions=False)
