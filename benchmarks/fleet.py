"""`rigd ls` and `rigd report` on a made-up fleet: 20 stations, each with 250 takes a day.

The store has every manifest and label log, and an empty file for each episode, which nothing opens.
The commands are the real ones, and build their own index. A folder given as the argument keeps the
store for the next run.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.index import manifest
from tests.fleet.made_up import write_fleet

STATIONS, TAKES = 20, 250
DAYS_A_CARD = 10
MORNING = datetime.now(UTC).replace(hour=8) - timedelta(days=1)


def redrawn(column, random):
    """Each number in it, however deep, moved by a few percent."""
    if pa.types.is_list(column.type):
        return pa.ListArray.from_arrays(column.offsets, redrawn(column.values, random))
    if pa.types.is_struct(column.type):
        fields = [redrawn(field, random) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, fields=list(column.type))
    if pa.types.is_floating(column.type):
        factors = 1 + 0.05 * random.standard_normal(len(column), np.float32)
        return pc.multiply(column, factors)
    return column


def earlier(rows, age, random):
    """A day with the same shifts, but with other cards, numbers and checksums."""
    then = MORNING - timedelta(age)
    columns = {name: redrawn(rows[name].combine_chunks(), random) for name in rows.column_names}
    columns["started_s"] = pc.subtract(rows["started_s"], age * 86_400.0)
    columns["sha256"] = pa.array(random.bytes(32 * len(rows)).hex(" ", 32).split())
    for name in ("id", "key", "shift", "started_at"):
        texts = pc.replace_substring(rows[name], f"{MORNING:%Y%m%d}T", f"{then:%Y%m%d}T")
        columns[name] = pc.replace_substring(texts, f"{MORNING:%F}", f"{then:%F}")
    for name in ("card", "task") if age >= DAYS_A_CARD else ():
        columns[name] = pc.binary_join_element_wise(rows[name], f"set{age // DAYS_A_CARD}", " ")
    return pa.table(columns, manifest.FACTS)


def write_days(root, days):
    """Row by row for the newest day, and from its columns for the others, which is far quicker."""
    newest = f"{MORNING:%F}"
    if not (root / "labels" / newest).exists():
        write_fleet(root, STATIONS, 1, TAKES, last_day=MORNING)
    files = sorted((root / "manifests" / newest).iterdir())
    rows = pa.concat_tables(manifest.unpack(file.read_bytes()) for file in files)
    labels = {log.name: log.read_text() for log in (root / "labels" / newest).iterdir()}
    os.chdir(root)
    for age in range(1, days):
        then = MORNING - timedelta(age)
        if Path("labels", f"{then:%F}").exists():
            continue
        own = earlier(rows, age, np.random.default_rng(age))
        for folder in ("episodes", "refused", "manifests", "labels"):
            Path(folder, f"{then:%F}").mkdir()
        for number, file in enumerate(files):
            content = manifest.pack(own.slice(number * TAKES, TAKES))
            Path("manifests", f"{then:%F}", file.name).write_bytes(content)
        for name, text in labels.items():
            moved = text.replace(f"{MORNING:%Y%m%d}T", f"{then:%Y%m%d}T")
            Path("labels", f"{then:%F}", name).write_text(moved)
        empty, *others = own["key"].to_pylist()
        Path(empty).touch()
        for other in others:
            os.link(empty, other)


def prepare(store, episodes):
    """In a process of its own, as a command's peak memory is never less than its parent's."""
    writer = multiprocessing.Process(target=write_days, args=(store, episodes // STATIONS // TAKES))
    writer.start()
    writer.join()
    assert writer.exitcode == 0
    print(f"{episodes:,} episodes")
    measure("building the index", "ls", store, "--operator", "nobody")


def run(*arguments, program=("-m", "rigd")):
    began_s = time.monotonic()
    command = [sys.executable, *program, *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began_s, usage.ru_maxrss * 1024e-9


def measure(title, *arguments, times=1):
    runs = [run(*arguments) for _ in range(times)]
    cpu_s, wall_s, peak_gb = map(statistics.median, zip(*runs, strict=True))
    print(
        f"  {title:20}{cpu_s:6.2f} s of CPU, {wall_s:6.2f} s in all, {peak_gb:.2f} GB", flush=True
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (Path(*sys.argv[1:2] or [scratch], name) for name in ("small", "large"))
        prepare(small, 100_000)
        measure("ls", "ls", small, times=5)
        measure("ls --json", "ls", small, "--json", times=5)
        measure("ls with filters", "ls", small, "--task", "folding", "--operator", "op3", times=5)
        prepare(large, 1_000_000)
        measure("report", "report", large, "--html", large / "report.html")


if __name__ == "__main__":
    main()
