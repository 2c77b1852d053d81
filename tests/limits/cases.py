"""Small files that stand for huge ones, and names that lead to no file.

`python -m tests.limits.cases FOLDER` tries each under a cap on memory and time, and prints JSON.
"""

import json
import os
import resource
import signal
import sys
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import rigd_ros
from rigd.config.station import load_station
from rigd.errors import RigdError
from rigd_calib.arms.urdf import read_urdf
from rigd_calib.board import Board
from rigd_calib.errors import CalibError
from rigd_calib.files.importing import import_files
from rigd_calib.files.sources import find_sources
from rigd_calib.model import Calibration
from rigd_drivers.datasets import DatasetError
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.calibration import read_calibration
from tests.datasets import sets
from tests.datasets.reading import episode_in

MORE_BYTES = 1 << 30  # Of address space. The libraries reserve much of it, and use little.
CPU_S = 8
PATIENCE_S = 30
HUGE = 1 << 33
CASES = {}  # Each has a function of an empty folder, and words that its refusal must have.

READERS = {
    "station": load_station,
    "calibration": Calibration.load,
    "import": lambda path: import_files([(None, path)], None),
    "urdf": read_urdf,
    "motors": lambda path: read_calibration(path, "feetech"),
    "bridge": rigd_ros.load,
}


def sparse(path):
    with path.open("wb") as file:
        file.truncate(HUGE)


def file_case(name, reader, make, says):
    def attempt(folder):
        path = folder / "file"
        path.write_text(make) if isinstance(make, str) else make(path)
        READERS[reader](path)

    CASES[f"{reader}: {name}"] = attempt, says


for name, make in (("a pipe", os.mkfifo), ("8 GB", sparse)):
    file_case(name, "bridge", make, "not a file of at most")
for reader in ("station", "calibration", "import", "urdf", "motors"):
    file_case("a device", reader, lambda path: path.symlink_to("/dev/zero"), "a device")
    file_case("a pipe", reader, os.mkfifo, "a pipe")
    file_case("8 GB", reader, sparse, "which is the limit")

for name, text in {
    "a dotted key": "a." * 100_000 + "a = 1",
    "a dotted table": "[" + '"a" . ' * 30_000 + "a]",
    "a dotted inline key": "setup = {b = 1, " + "'a'." * 50_000 + "a = 1}",
}.items():
    file_case(name, "station", text, "32 dotted parts")
file_case("nested lists", "station", "a = " + "[" * 100_000, "too deeply")
file_case("a long number", "station", "sim.seed = " + "9" * 100_000, "not valid TOML")
file_case("many keys", "station", "".join(f"k{n}=1\n" for n in range(25_000)), "Unknown key")
CAMERAS = "".join(f'cameras.c{n}.driver = "sim"\n' for n in range(5000))
file_case("many cameras", "station", CAMERAS, "over 64 entries")
file_case("a wide camera", "station", 'cameras.a = {driver = "sim", width = 1000000}', "16384")

ALIASES = "a0: &a0 [1]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
MERGES = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)
file_case("aliases", "import", f"{ALIASES}camera_matrix: *a11", "aliases expand")
file_case("aliases", "bridge", ALIASES, "aliases expand")
file_case("merges", "import", MERGES, "aliases expand")
file_case("a list in itself", "import", "camera_matrix: &a [*a, *a]", "aliases expand")
file_case("nested lists", "import", "K: " + "[" * 100_000, "too deeply")
file_case("nested XML", "import", "<opencv_storage>" + "<a>" * 300_000, "too deeply")
file_case("nested lists", "calibration", "[" * 100_000, "not JSON")
file_case("nested lists", "motors", "[" * 100_000, "not a LeRobot motor calibration")
ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
file_case("entities", "urdf", f'<!DOCTYPE r [<!ENTITY e0 "x">{ENTITIES}]><r a="&e11;"/>', "limit")
file_case("many joints", "urdf", f"<robot>{'<joint/>' * 100_000}</robot>", "the limit is 1000")

CASES["board: many squares"] = lambda _: Board.parse("99999x99999:35:26:4X4_50"), "markers"
CASES["board: a long number"] = lambda _: Board.parse("9" * 5000 + "x5:35:26:4X4_50"), "a board"


def sweep(name, folder):
    (folder / name).parent.mkdir(exist_ok=True)
    os.mkfifo(folder / name)
    list(find_sources(folder)[0]["top"].frames([0]))


for name in ("top.mp4", "top/0.png"):
    CASES[f"sweep: {name} is a pipe"] = partial(sweep, name), "a pipe"


def read_all(path):
    episode = episode_in(path)
    if episode.unopened:
        raise DatasetError(*episode.unopened.values())
    for source in episode.frames.values():
        list(source.frames("grey"))


def aloha_case(name, says, key, shape, attributes=(), **options):
    def attempt(folder):
        path = sets.write_aloha(folder / "episode_0.hdf5", sets.numbered())
        with h5py.File(path, "r+") as file:
            file.pop(key, None)
            file.create_dataset(key, shape, **{"dtype": "u1"} | options)
            file.attrs.update(attributes)
        read_all(path)

    CASES[f"aloha: {name}"] = attempt, says


PICTURES = "observations/images/cam_high"
aloha_case("many rows", "2,000,000 rows", "action", (2_000_000, 14))
aloha_case("many stamps", "rows in one episode", "timestamp", (HUGE,))
aloha_case("many numbers", "numbers in one episode", "touch", (400_000, 500))
aloha_case("many hours", "seconds at 1e-06 fps", "touch", (24, 1), {"fps": 1e-6})
aloha_case("huge pictures", "bytes in a picture", PICTURES, (24, 100_000, 100_000, 3))
aloha_case("many pictures", "pictures in", PICTURES, (HUGE, 32, 48, 3))
aloha_case("unwritten pictures", "never written", PICTURES, (400_000, 480, 640, 3))
aloha_case("a chunk", "in a chunk", "a", (24, 14), chunks=(10**8, 14), maxshape=(None, 14))
aloha_case("a device", "another file", "action", (24, 14), external=[("/dev/zero", 0, 336)])


def many_arrays(folder):
    path = sets.write_aloha(folder / "episode_0.hdf5", sets.numbered())
    with h5py.File(path, "r+") as file:
        file.update({f"time_{number}": np.arange(24) / 50 for number in range(1000)})
    read_all(path)


CASES["aloha: many arrays"] = many_arrays, "arrays and groups"


def lerobot_case(name, says, pattern, spoil, version="v2.1"):
    def attempt(folder):
        sets.write_lerobot(folder, {0: sets.episode()}, version)
        spoil(next(folder.glob(pattern)))
        read_all(folder)

    CASES[f"lerobot {version}: {name}"] = attempt, says


def zeros(rows, width=1):
    """Parquet keeps a run of equal numbers in a few bytes."""

    def write(path):
        count = min(rows, 10**6 // width or 1)
        state = pa.FixedSizeListArray.from_arrays(np.zeros(count * width, "u1"), width)
        table = pa.table({"episode_index": np.zeros(count, "u1"), "observation.state": state})
        table = table.drop_columns("observation.state") if width == 1 else table
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(rows // count):
                writer.write_table(table)

    return write


def described(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def piped(path):
    path.unlink()
    os.mkfifo(path)


INFO, DATA = "meta/info.json", "data/*/*"
lerobot_case("a description of 8 GB", "over 4 MiB", INFO, sparse)
lerobot_case("a list of 8 GB", "over 512 MiB", "meta/episodes.jsonl", sparse)
lerobot_case("many lines", "lines", "meta/episodes.jsonl", lambda p: p.write_text("\n" * 10**7))
lerobot_case("nested lists", "recursion limit", INFO, lambda path: path.write_text("[" * 10**6))
lerobot_case("a wide field", "filled in", INFO, described(video_path="{episode_index:9999999999d}"))
lerobot_case("many hours", "seconds at", INFO, described(fps=1e-300))
CAMERAS = {f"camera_{number}": {"dtype": "video"} for number in range(20_000)}
lerobot_case("many cameras", "20,000 features", INFO, described(features=CAMERAS))
lerobot_case("many episodes", "episodes", "meta/episodes/*/*", zeros(3 * 10**6), "v3.0")
lerobot_case("rows of many episodes", "51,000,000 rows", DATA, zeros(51 * 10**6), "v3.0")
for version in ("v2.1", "v3.0"):
    lerobot_case("many rows", "and the limit is", DATA, zeros(2 * 10**6), version)
    lerobot_case("wide rows", "numbers in a row", DATA, zeros(2, 10**6), version)
    lerobot_case("rows in a pipe", "missing", DATA, piped, version)
    lerobot_case("a video in a pipe", "missing", "videos/*/*/*", piped, version)


def _too_slow(*_):
    raise TimeoutError("It took too long.")


def main(root):
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + MORE_BYTES,) * 2)
    signal.signal(signal.SIGALRM, _too_slow)
    signal.signal(signal.SIGPROF, _too_slow)
    for number, (name, (attempt, _)) in enumerate(CASES.items()):
        (folder := root / str(number)).mkdir()
        signal.alarm(PATIENCE_S)
        signal.setitimer(signal.ITIMER_PROF, CPU_S)
        try:
            attempt(folder)
            result = {"failure": "It was accepted."}
        except (RigdError, CalibError, DatasetError, DeviceError, rigd_ros.BridgeError) as error:
            result = {"refusal": str(error)}
        except Exception as error:
            result = {"failure": repr(error)[:300]}
        result["cpu_s"] = round(max(0, CPU_S - signal.setitimer(signal.ITIMER_PROF, 0)[0]), 2)
        print(json.dumps([name, result]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
