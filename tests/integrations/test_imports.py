"""Users copy these files beside their loops, where rigd is not installed."""

import ast
from pathlib import Path


def test_no_integration_imports_rigd():
    imported = set()
    for file in (Path(__file__).parents[2] / "integrations").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                imported.add(node.module.split(".")[0])
    assert {name for name in imported if name.startswith("rigd")} == {"rigd_tap"}
