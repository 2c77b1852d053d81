import re
from pathlib import Path

HERE = Path(__file__).parent


def test_each_reported_failure_names_tests_that_exist():
    rows = [line for line in (HERE / "README.md").read_text().splitlines() if line[:2] == "| "]
    assert len(rows) > 10
    for row in rows[1:]:
        named = re.findall(r"`([\w/]+\.py)::(\w+)`", row)
        assert named, row
        for file, test in named:
            assert f"def {test}(" in (HERE.parent / file).read_text(), row
