"""Fuzzes what reads journals, tap messages and station files, each through to where it is used."""

import shutil
import struct
import tomllib
import zlib
from pathlib import Path

import msgpack
import pytest
import tomli_w
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from rigd.capture.recorder import Batch, Recorder
from rigd.capture.stamper import Stamper
from rigd.config.station import load_station, station_from
from rigd.episode.journal import BackgroundJournal, read_journal
from rigd.episode.reader import problem_with
from rigd.episode.records import TakeSpan
from rigd.errors import RigdError
from rigd.setup import templates
from rigd.store.filing import file_take
from rigd.store.store import Store
from rigd_drivers.samples import Reading, Trouble
from rigd_drivers.tap.receiver import Receiver
from tests.daemon.station import eventually
from tests.episode.takes import LEAD_IN_S, SECOND_NS
from tests.faults import oracle
from tests.faults.size import quick_or_long
from tests.faults.values import ANYTHING, DAMAGE, EXTREMES

STATIONS = [
    templates.simulated_station(),
    *(p.read_text() for p in sorted(Path(__file__).parents[2].glob("examples/stations/*.toml"))),
]


def examples(quick, long):
    return settings(max_examples=quick_or_long(quick, long))


@pytest.fixture(scope="module")
def fresh(journalled, tmp_path_factory):
    """Makes a new copy of the journalled store, and gives it with its take's folder."""
    root = tmp_path_factory.mktemp("fuzz") / "store"

    def copy():
        shutil.rmtree(root, ignore_errors=True)
        store = Store(shutil.copytree(journalled, root))
        return store, store.journals / store.unfinished()[0]

    return copy


@pytest.fixture(scope="module")
def whole(fresh):
    store, folder = fresh()
    return oracle.read(file_take(store, folder.name))


@examples(60, 5000)
@example(body=msgpack.packb({"type": "of a later release"}), damage=bytes)
@given(body=st.binary(min_size=1) | ANYTHING.map(msgpack.packb), damage=DAMAGE)
def test_a_well_framed_record_of_nonsense_is_a_map_or_the_end(tmp_path_factory, body, damage):
    body, path = damage(body), tmp_path_factory.getbasetemp() / "nonsense.journal"
    path.write_bytes(struct.pack("<II", len(body), zlib.crc32(body)) + body)
    try:
        value = msgpack.unpackb(body)
    except ValueError:
        value = None
    assert repr(list(read_journal(path))) == repr([value] if isinstance(value, dict) else [])


@examples(20, 1000)
@given(st.dictionaries(st.integers(0, 2), DAMAGE | st.none(), min_size=1))
def test_a_take_with_damaged_journals_keeps_all_that_can_be_read(fresh, whole, damages):
    store, folder = fresh()
    journals = sorted(folder.iterdir())
    for index, damage in damages.items():
        if damage:
            journals[index].write_bytes(damage(journals[index].read_bytes()))
        else:
            journals[index].unlink()
    readable = oracle.journalled(folder)
    if path := file_take(store, folder.name):
        episode = oracle.read(path)
        episode.assert_holds(readable, whole.meta["stop_ns"])
        assert not episode.is_saved or (episode.meta, episode.content) == (
            whole.meta,
            whole.content,
        )
    assert path or not readable


DESCRIPTIONS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["joints", "joints", "signal"]),
        "role": st.sampled_from(["state", "command", "leader"]),
        "arm": st.sampled_from(["main", "other"]),
        "names": st.just(["x", "y"]) | st.lists(st.text(), min_size=2, max_size=2, unique=True),
        "units": st.lists(st.sampled_from(["rad", "m", "deg", "", "\0"]), min_size=2, max_size=2),
    },
    optional={
        "rate_hz": EXTREMES,
        "convention": st.sampled_from(["absolute", "delta", "velocity"]),
        "limits": st.fixed_dictionaries({"x": st.tuples(EXTREMES, EXTREMES)}),
        "grippers": st.fixed_dictionaries(
            {"y": st.fixed_dictionaries({"open": EXTREMES, "closed": EXTREMES})}
        ),
        "loop": st.dictionaries(st.text(max_size=3), ANYTHING, max_size=2),
    },
)
ROW = st.lists(EXTREMES, min_size=2, max_size=2)
COUNT = st.sampled_from([0, 1, 2**62 - 1])
ODD_SAMPLE = st.fixed_dictionaries(
    {},
    optional={"values": ROW, "velocity": ROW, "seq": COUNT, "device_ns": COUNT},
)
TAP_TICKS = 40


@examples(20, 1000)
@given(
    st.dictionaries(st.integers(1, TAP_TICKS), DESCRIPTIONS, max_size=1),
    DESCRIPTIONS,
    st.dictionaries(st.integers(0, TAP_TICKS), ODD_SAMPLE, max_size=6),
    st.sampled_from([0, 0, 10**8, 10**9]),
)
def test_whatever_the_tap_accepts_is_filed(fresh, later, first, odd_samples, jitter_ns):
    store, folder = fresh()
    receiver, stamper, start_ns = Receiver("here"), None, LEAD_IN_S * SECOND_NS
    recorder = Recorder(lambda _: BackgroundJournal(folder / "tap.0.journal"), None)
    recorder.follow([TakeSpan(folder.name, start_ns)], start_ns)
    for tick in range(TAP_TICKS):
        now_ns, header = start_ns + tick * 15_000_000, {"v": 1, "stream": "s", "run": "a"}
        about = ({0: first} | later).get(tick)
        stamps = dict.fromkeys(("before_ns", "after_ns"), now_ns - tick % 2 * jitter_ns)
        sample = {"type": "sample", "seq": tick, "values": [tick / 50, 0.0]} | stamps
        messages = [{"type": "description", "clock": "here"} | about] if about else []
        for message in [*messages, sample | odd_samples.get(tick, {})]:
            for item in receiver.receive(b"peer", msgpack.packb(header | message), now_ns):
                if isinstance(item, Reading):
                    recorder.add(Batch(stamper.stream, stamper.stamp([item], 0)[0]))
                elif not isinstance(item, Trouble):
                    stamper = Stamper(item)
    recorder.follow([TakeSpan(folder.name, start_ns, now_ns)], 1 << 62)
    eventually(lambda: recorder.finished)
    journalled, path = oracle.journalled(folder), file_take(store, folder.name)
    assume("s" in journalled)
    episode = oracle.read(path)
    assert problem_with(path) is None
    if not later:
        episode.assert_holds(journalled, episode.meta["stop_ns"])


def loads_or_gets_a_sentence(path):
    try:
        station = load_station(path)
    except RigdError as error:
        assert str(path) in str(error)
        return
    # As the daemon hands it to its processes.
    again = station_from(station.model_dump(mode="json", exclude_unset=True), path)
    assert again.model_dump_json() == station.model_dump_json()
    assert again.required_streams == station.required_streams


@examples(60, 2000)
@given(text=st.sampled_from(STATIONS), damage=DAMAGE)
def test_a_damaged_station_file_loads_or_gets_a_sentence(tmp_path_factory, text, damage):
    (path := tmp_path_factory.getbasetemp() / "damaged.toml").write_bytes(damage(text.encode()))
    loads_or_gets_a_sentence(path)


def places_in(table):
    for key, value in table.items():
        yield table, key
        yield from places_in(value) if isinstance(value, dict) else ()


@examples(60, 2000)
@given(text=st.sampled_from(STATIONS), where=st.integers(0, 999), value=ANYTHING)
def test_any_value_for_any_key_loads_or_gets_a_sentence(tmp_path_factory, text, where, value):
    places = list(places_in(station := tomllib.loads(text)))
    table, key = places[where % len(places)]
    table[key] = value
    (path := tmp_path_factory.getbasetemp() / "odd.toml").write_text(
        tomli_w.dumps(station), "utf-8"
    )
    loads_or_gets_a_sentence(path)
