"""How the cost of `rigd export` and `--append` grows with the store.

The store is made up: copies of one episode of a second, 150 a day, each with other joint values,
a label and a revision. The commands are the real ones. A folder given as the argument keeps the
stores for the next run.
"""

import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

SIZES = (300, 3000)
EPISODES_A_DAY = 150
APPENDS = 3
FIRST_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


def write_episodes(store, numbers):
    # Imported in a process of its own, as a command's peak memory is never less than its parent's.
    import h5py
    import numpy as np

    from rigd.episode.ids import new_id
    from rigd.episode.layout import seal
    from rigd.episode.meta import Labels
    from rigd.store.store import Store
    from tests.export.crafted import craft

    with tempfile.TemporaryDirectory() as scratch:
        original = craft(Path(scratch), duration_s=1)
        for number in numbers:
            day, minute = divmod(number, EPISODES_A_DAY)
            at = FIRST_DAY + timedelta(days=day, minutes=minute)
            path = Store(store).path_of(new_id(at), saved=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, path)
            with h5py.File(path, "r+") as file:
                own = {"id": path.stem, "started_at": at.isoformat(), "shift": f"day {day}"}
                meta = json.loads(file.pop("meta")[()])
                file["meta"] = json.dumps(meta | own | {"consent": f"C-{day}"})
                for joints in file["joints"].values():
                    joints["position"][:] *= np.random.default_rng(number).uniform(0.5, 1)
            seal(path)
            Store(store).add_labels(path.stem, Labels(outcome="success"), by="lead")


def add(store, numbers):
    writer = multiprocessing.Process(target=write_episodes, args=(store, numbers))
    writer.start()
    writer.join()
    assert writer.exitcode == 0


def run(*arguments):
    """Its CPU seconds, and its peak megabytes."""
    command = [sys.executable, "-m", "rigd", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def rejudge(store):
    """Gives every episode a revision, which each later command has to read."""
    from rigd.gates.gate import built_in_gates

    config = store.with_suffix(".toml")
    off = built_in_gates().keys() - {"complete", "min_duration"}
    tables = "".join(f'[gates.{gate}]\neffect = "none"\n' for gate in off)
    config.write_text(f'store = "{store.name}"\n[arms.main]\ndriver = "sim"\n{tables}')
    run("rejudge", "--apply", "--why", "a benchmark", "--by", "lead", "--config", config)


def measure(folder, size):
    kept, store, out = (folder / f"{name}-{size}" for name in ("kept", "store", "out"))
    if not kept.exists():
        add(kept, range(size))
        run("ls", kept)
    for each in (store, out):
        shutil.rmtree(each, ignore_errors=True)
    subprocess.run(["cp", "-a", kept, store], check=True)
    rejudge(store)
    run("ls", store)  # The index is another command's cost.
    found, appends = {"export": run("export", store, out, "--jobs", 1)}, []
    for number in range(size, size + APPENDS):
        add(store, [number])
        appends.append(run("export", store, out, "--append"))
    found["--append of one"] = tuple(map(statistics.median, zip(*appends, strict=True)))
    assert json.loads((out / "meta/info.json").read_text())["total_episodes"] == size + APPENDS
    for name, (cpu_s, peak_mb) in found.items():
        print(f"{size:6} episodes, {name:16}{cpu_s:7.2f} s of CPU,{peak_mb:5.0f} MB", flush=True)
    return found


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        small, large = (measure(Path(*sys.argv[1:2] or [scratch]), size) for size in SIZES)
    for name in small:
        cpu, peak = (after / before for before, after in zip(small[name], large[name], strict=True))
        print(f"{name:16}{cpu:6.2f} times the CPU, {peak:.2f} times the memory")


if __name__ == "__main__":
    main()
