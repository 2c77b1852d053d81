"""Peak memory of a store-wide rejudge, and of what follows it, at 300 and at 3,000 episodes.

The episodes are copies of one simulated take, 150 to a day, or as many as the argument says.
Each rejudge changes every verdict. The commands are the real ones.
"""

import multiprocessing
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from benchmarks.fleet import run

SIZES = (300, 3000)
LABELLED = 150
MOST_GROWTH = 1.3
SECOND_REVIEW = """
import sys
from pathlib import Path
from rigd.console.review.review_store import ReviewStore
from rigd.store import second_review
from rigd.store.store import Store

second_review.report(ReviewStore(Store(Path(sys.argv[1]))).with_histories(), "lead")
"""


def write_store(root, count, a_day):
    from tests.episode.takes import LENIENT, TINY, record
    from tests.fleet.stores import MORNING, Shelf

    shelf = Shelf(root, {"saved": record(root.parent / f"{count}-take", cameras={"top": TINY})})
    for number in range(count):
        shelf.add(at=MORNING + timedelta(days=number // a_day, seconds=number % a_day))
    shelf.configure(gates=LENIENT | {"max_duration": {"limit": 0.5}})
    shelf.config.rename(root / "strict.toml")
    shelf.configure()


def measured(root, count, a_day):
    # In a process of its own, as a command's peak memory is never less than its parent's.
    writer = multiprocessing.Process(target=write_store, args=(root, count, a_day))
    writer.start()
    writer.join()
    assert writer.exitcode == 0
    ids = sorted(path.stem for path in root.glob("episodes/*/*.h5"))[:LABELLED]
    rejudge = ("rejudge", "--apply", "--why", "a benchmark", "--config")
    figures = {
        "first rejudge": run(*rejudge, root / "strict.toml"),
        "second rejudge": run(*rejudge, root),
        "ls": run("ls", root),
        "second review": run(root, program=("-c", SECOND_REVIEW)),
        f"label of {LABELLED}": run("label", *ids, "--notes", "seen", "--config", root),
    }
    logs = [log.read_bytes() for log in root.glob("labels/*/*.jsonl")]
    assert sum(log.count(b'"revision"') for log in logs) == 2 * count
    print(f"{count:,} episodes, {sum(map(len, logs)) / 1e6:.0f} MB of logs")
    for name, (cpu_s, _, peak_gb) in figures.items():
        print(f"  {name:16}{cpu_s:6.1f} s of CPU, {peak_gb * 1000:4.0f} MB", flush=True)
    return {name: peak_gb for name, (_, _, peak_gb) in figures.items()}


def main():
    a_day = int(sys.argv[1]) if sys.argv[1:] else 150
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measured(Path(scratch, str(count)), count, a_day) for count in SIZES)
    growth = {name: large[name] / small[name] for name in small}
    print("Growth:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in growth.items()))
    sys.exit(max(growth.values()) > MOST_GROWTH)


if __name__ == "__main__":
    main()
