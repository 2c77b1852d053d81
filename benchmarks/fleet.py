"""`rigd ls` and `rigd report` on a made-up fleet: 20 stations, each with 250 takes a day.

The manifests and label logs are whole, and the episodes are empty files, which nothing opens.
Give a number of episodes to measure only that size.
"""

import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

sys.path.insert(0, str(Path(__file__).parents[1]))

from rigd.fleet.index import manifest
from tests.fleet.made_up import write_fleet

STATIONS, TAKES = 20, 250
MORNING = datetime.now(UTC).replace(hour=8) - timedelta(days=1)


def earlier(rows, days, random):
    """The same day's work, some days before, with other motions."""
    then = MORNING - timedelta(days)
    changed = {"started_s": pc.subtract(rows["started_s"], days * 86_400.0)}
    for name in ("id", "key", "shift", "started_at"):
        texts = pc.replace_substring(rows[name], f"{MORNING:%Y%m%d}T", f"{then:%Y%m%d}T")
        changed[name] = pc.replace_substring(texts, f"{MORNING:%F}", f"{then:%F}")
    for name in ("path_deg", "grasp_deg"):
        lists = rows[name].combine_chunks()
        noise = random.standard_normal(len(lists.values), np.float32)
        changed[name] = pa.ListArray.from_arrays(lists.offsets, pc.add(lists.values, noise * 3))
    return pa.table([changed.get(name, rows[name]) for name in rows.column_names], manifest.FACTS)


def write_days(root, days):
    write_fleet(root, STATIONS, 1, TAKES, last_day=MORNING)
    first, random = f"{MORNING:%F}", np.random.default_rng(0)
    files = sorted((root / "manifests" / first).iterdir())
    rows = pa.concat_tables(manifest.unpack(file.read_bytes()) for file in files)
    labels = {log.name: log.read_text() for log in (root / "labels" / first).iterdir()}
    for age in range(1, days):
        then, own = MORNING - timedelta(age), earlier(rows, age, random)
        for folder in ("episodes", "refused", "manifests", "labels"):
            (root / folder / f"{then:%F}").mkdir()
        for number, file in enumerate(files):
            content = manifest.pack(own.slice(number * TAKES, TAKES))
            (root / "manifests" / f"{then:%F}" / file.name).write_bytes(content)
        for name, text in labels.items():
            moved = text.replace(f"{MORNING:%Y%m%d}T", f"{then:%Y%m%d}T")
            (root / "labels" / f"{then:%F}" / name).write_text(moved)
        empty, *others = (f"{root}/{key}" for key in own["key"].to_pylist())
        Path(empty).touch()
        for other in others:
            os.link(empty, other)


def measure(title, *arguments):
    began_s = time.monotonic()
    command = [sys.executable, "-m", "rigd", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(
        f"  {title:24} {usage.ru_utime + usage.ru_stime:6.2f} s of CPU, "
        f"{time.monotonic() - began_s:6.2f} s in all, {usage.ru_maxrss / 1e3:5.0f} MB",
        flush=True,
    )


def main():
    for episodes in [int(size) for size in sys.argv[1:]] or (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder)
            write_days(store, episodes // (STATIONS * TAKES))
            print(f"{episodes:,} episodes")
            measure("building the index", "ls", store, "--last", 1)
            measure("report", "report", store, "--html", store / "report.html")
            measure("ls", "ls", store)
            measure("ls --json", "ls", store, "--json")
            measure("ls with filters", "ls", store, "--task", "folding", "--operator", "op3")


if __name__ == "__main__":
    main()
