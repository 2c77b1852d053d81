"""Plugin packages as pip leaves them, for a process that has the folder on its path."""

import os
from textwrap import dedent


def install(folder, name, source, **points):
    """`points` are by kind, as in `gates={"closes": "my_module:GATE"}`. Gives the environment."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir(parents=True)
    (folder / f"{name}.py").write_text(dedent(source))
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = []
    for kind, entries in points.items():
        lines += [f"[rigd.{kind}]", *(f"{key} = {value}" for key, value in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return os.environ | {"PYTHONPATH": str(folder)}
