"""The user's own loop through the tap, and the operator's foot on a pedal."""

import threading
import time
import wave
from contextlib import closing

import numpy as np
import pytest

import rigd
import rigd_tap
from rigd.console.live.routes import shift_tally
from rigd.daemon.speaker import TUNES, write_tune
from rigd.store.store import Store
from tests.daemon.station import QUICK, running
from tests.pedals.fifo import FifoPedal, key_event
from tests.tap.rig import private_endpoint

KEYS = {"a": "start", "b": "success", "c": "flip"}
A, B, C, ANY = 30, 48, 46, 57
CARD = 'id = "cup"\nversion = "1"\ninstruction = "Lift the cup."\nquota = 100\n'
GATES = QUICK["gates"] | {"joint_gap": {"limit": 60_000, "streams": {"grip": {"limit": 500}}}}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    (folder / "cards").mkdir()
    (folder / "cards" / "cup.toml").write_text(CARD)
    pedal = FifoPedal(folder / "pedal")
    with closing(pedal), private_endpoint() as endpoint:
        tables = {
            "arms": {},
            "cards": "cards",
            "gates": GATES,
            "tap": {"endpoint": endpoint, "required": ["arm_state"]},
            "pedals": {"foot": {"driver": "pedal", "device": str(folder / "pedal"), "keys": KEYS}},
        }
        done = threading.Event()
        loop = threading.Thread(target=teleoperate, args=(endpoint, done))
        with running(folder, **tables) as daemon:
            daemon.request("start_shift", operator="op1")
            daemon.until(lambda status: "teleoperation loop" in str(status["check"]))
            loop.start()
            try:
                daemon.until(lambda status: "arm_state" in status["streams"])
                daemon.begin_shift()
                yield daemon, pedal
            finally:
                done.set()
                loop.join()


def teleoperate(endpoint, done):
    joints = {"names": ["clock"], "units": "s", "endpoint": endpoint}
    state = rigd_tap.Joints("arm_state", role="state", arm="arm", **joints)
    force = rigd_tap.Signal("force", names=["z"], units="N", endpoint=endpoint)
    while not done.wait(0.02):
        now_ns = time.monotonic_ns()
        state.publish([now_ns / 1e9], before_ns=now_ns, after_ns=now_ns)
        force.publish([2.5])


def press(pedal, key, until=lambda: time.sleep(0.06)):
    pedal.down(key)
    until()
    pedal.up(key)
    time.sleep(0.06)


def test_what_the_loop_publishes_is_in_the_episode_at_its_own_times(station):
    daemon, _ = station
    with rigd.open_episode(daemon.take()["path"]) as episode:
        assert episode.verdict["saved"]
        time_ns = episode.cameras["top"].time_ns
        assert episode.joints["arm_state"].at(time_ns)[:, 0] == pytest.approx(
            time_ns / 1e9, abs=1e-6
        )
        assert set(episode.signals["force"]["values"].ravel()) == {2.5}


def test_pedals_start_label_and_correct_a_take_and_survive_a_replug(station):
    daemon, pedal = station
    pedal.unplug()
    daemon.until(lambda status: "Pedal foot" in str(status["warnings"]))
    pedal.plug()
    daemon.until(
        lambda status: status["state"] == "ready" and "Pedal" not in str(status["warnings"])
    )

    before_ns = time.monotonic_ns()
    press(pedal, A)
    take_id = daemon.until("recording")["take"]["id"]
    time.sleep(1.1)
    press(pedal, ANY, until=lambda: daemon.until("ready"))  # Held.
    assert daemon.verdict(take_id)["outcome"] == "failure"
    press(pedal, C)

    def is_success(status):
        with rigd.open_episode(status["episodes"][-1]["path"]) as episode:
            assert before_ns <= episode.meta["start_ns"]
            return episode.meta["outcome"] == "success"

    kinds = [said["kind"] for said in daemon.until(is_success)["announcements"]]
    assert kinds[-4:] == ["start", "failure", "saved", "success"]


def test_a_stray_double_tap_is_undone_by_the_command_that_is_announced(station):
    daemon, pedal = station
    take_id = daemon.start()
    pedal.write(b"".join(key_event(ANY, is_down) for is_down in (1, 0, 1, 0)))
    assert daemon.verdict(take_id)["termination"] == "discarded"
    status = daemon.request("status")
    said = [each["text"] for each in status["announcements"] if each["episode"] == take_id]
    _, *command = said[-1].split("`")[1].split()
    assert daemon.rigd(*command).returncode == 0

    def has_caught_up(status):
        listed = [row for row in daemon.json("ls") if row["saved"] and row["outcome"] == "success"]
        return status["episodes"][-1]["saved"] and status["card"]["done"] == len(listed)

    assert daemon.json("show", take_id)["saved"]
    last = daemon.until(has_caught_up)["episodes"][-1]
    assert (last["outcome"], last["termination"], last["reason"]) == ("success", "operator", None)
    tally = shift_tally(Store(daemon.folder), status["shift"]["id"], [last])
    assert tally["saved"] == len(daemon.json("ls", "--saved"))
    assert daemon.rigd("status").stdout.count("Saved, as a success.") == 1
    daemon.rigd("label", take_id, "--failure")
    daemon.until(lambda status: status["episodes"][-1]["outcome"] == "failure")


def test_an_optional_stream_that_stops_spoils_no_take(station):
    daemon, _ = station
    endpoint = daemon.station.tap.endpoint
    grip = rigd_tap.Signal("grip", names=["z"], units="N", rate_hz=50, endpoint=endpoint)
    daemon.until(lambda s: grip.publish([1]) or s["streams"].get("grip", {}).get("flowing"))
    take = daemon.take(3)
    assert take["saved"] and "grip" in str(take["flag_reasons"])
    assert f"{take['id']}: Stop: this take is lost" not in daemon.log


def test_samples_that_a_publisher_drops_are_counted(station):
    daemon, _ = station
    joints = {"role": "command", "arm": "arm", "names": ["clock"], "units": "s"}
    goal = rigd_tap.Joints("arm_command", endpoint=daemon.station.tap.endpoint, **joints)
    take_id = daemon.start(0.5)
    for number in range(60):
        goal.publish([1, 2] if number % 3 == 1 else [1])
        time.sleep(0.005)
    daemon.until(lambda status: status["counters"]["tap"].get("missing_samples") == 20)
    daemon.request("stop", outcome="success")
    with rigd.open_episode(daemon.verdict(take_id)["path"]) as episode:
        assert episode.meta["counters"]["tap"]["missing_samples"] == 20
        (found,) = [
            gate
            for gate in episode.verdict["gates"]
            if (gate["name"], gate["stream"]) == ("dropped_samples", "arm_command")
        ]
    assert found["verdict"] == "fail" and "lost 20 of 60 samples" in found["message"]


def test_two_publishers_of_one_stream_spoil_the_take_and_are_named(station):
    daemon, _ = station
    take_id = daemon.start(0.2)
    done = threading.Event()
    twin = threading.Thread(target=teleoperate, args=(daemon.station.tap.endpoint, done))
    twin.start()
    try:
        daemon.until(lambda status: status["take"]["lost"])
        daemon.request("stop", outcome="success")
        assert "Keep only one" in daemon.verdict(take_id)["reason"]
        daemon.until(lambda status: "Keep only one" in str(status["reasons"]))
    finally:
        done.set()
        twin.join()
    daemon.until("ready")


def test_every_tune_is_audible_and_unlike_the_others(tmp_path):
    sounds = set()
    for kind, notes in TUNES.items():
        write_tune(tmp_path / "tune.wav", kind)
        with wave.open(str(tmp_path / "tune.wav")) as file:
            first = np.frombuffer(file.readframes(round(notes[0][1] * file.getframerate())), "<i2")
            sounds.add(first.tobytes() + file.readframes(1 << 20))
        assert np.abs(np.fft.rfft(first)).argmax() / notes[0][1] == pytest.approx(
            notes[0][0], abs=15
        )
    assert len(sounds) == len(TUNES)
