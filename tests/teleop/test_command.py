"""`rigd teleop` as a real process, on ptys, publishing to a real tap."""

import math
import signal
import time

import pytest

from tests.tap.rig import listening
from tests.teleop.hands import Body, Operator
from tests.teleop.station import STREAMS, emulated_station, read_until, wait_until


def torques(station):
    return {servo.torque for servo in station.follower.servos}


@pytest.mark.parametrize(
    ("driver", "policy", "stop"),
    [("feetech", "hold", signal.SIGINT), ("dynamixel", "release", signal.SIGTERM)],
)
def test_it_publishes_what_it_reads_and_sends(driver, policy, stop, tmp_path):
    keys = f'allow_motion = true\ntorque_at_exit = "{policy}"'
    with (
        emulated_station(tmp_path, driver, keys) as station,
        listening(station.endpoint) as tap,
        station.rigd("teleop") as teleop,
    ):
        station.wave()
        tap.until(lambda: len(tap.readings("main_command")) > 50)
        teleop.send_signal(stop)
        output = teleop.communicate()[0]
        assert teleop.returncode == 0, output
        assert torques(station) == {policy == "hold"}
    assert "never a physical arm" in output and "Stopped" in output
    assert not tap.troubles()

    published = [round(2050 + r.values[0] * 4096 / math.tau) for r in tap.readings("main_command")]
    received = iter(counts for _, counts in station.goals)
    assert len(set(published)) > 3 and all(counts in received for counts in published[:-1])
    leader, command, state = (tap.descriptions(name)[0] for name in STREAMS)
    assert [stream.role for stream in (leader, command, state)] == ["leader", "command", "state"]
    assert command.grippers == state.grippers != leader.grippers
    assert command.loop["max_speed_rad_s"] == 5 and state.rate_hz == 120
    assert len({stream.hardware.settings["calibration_sha256"] for stream in (leader, state)}) == 2


def test_it_goes_on_when_the_recorder_is_killed_and_feeds_the_next(tmp_path):
    with emulated_station(tmp_path) as station, station.rigd("teleop") as teleop:
        station.wave()
        with station.rigd("run") as recorder:
            wait_until(lambda: station.flowing() == set(STREAMS))
            recorder.kill()
        sent = len(station.goals)
        wait_until(lambda: len({counts for _, counts in station.goals[sent:]}) > 50)
        assert teleop.poll() is None and torques(station) == {True}
        with station.rigd("run"):
            wait_until(lambda: station.flowing() == set(STREAMS))


def test_it_outlives_its_output_and_an_unplugged_leader(tmp_path):
    with emulated_station(tmp_path) as station, station.rigd("teleop") as teleop:
        read_until(teleop, "Torque is on")
        station.leader.unplug()
        assert "was unplugged" in read_until(teleop, "does not exist")
        teleop.stdout.close()
        held = len(station.goals)
        station.leader.plug()
        wait_until(lambda: len(station.goals) > held + 20)
        assert teleop.poll() is None and torques(station) == {True}


def test_a_failure_stops_both_pairs_and_drops_neither_arm(tmp_path):
    keys = 'allow_motion = true\ntorque_at_exit = "release"'
    (tmp_path / "other").mkdir()
    with (
        emulated_station(tmp_path, "feetech", keys) as station,
        emulated_station(tmp_path / "other", "dynamixel") as other,
    ):
        with station.file.open("a") as file:
            print(f'[teleop.other]\ndriver = "dynamixel"\n{keys}', file=file)
            for side in ("leader", "follower"):
                print(f'{side}.path = "other/{side}"', file=file)
                print(f'{side}.calibration = "other/motors/main_{side}.json"', file=file)
        other.follower.servos[5].flags = 0x80
        other.leader.servos[0].shaft += 1000
        with station.rigd("teleop") as teleop:
            read_until(teleop, "main: Torque is on")
            other.leader.servos[0].shaft -= 1000
            output = teleop.stdout.read()
            assert teleop.wait() == 1, "after 2, a service manager starts it again"
    assert output.count("Stopped. The follower holds") == 2
    assert "torque switch of servo 6" in output
    assert all(servo.torque for servo in station.follower.servos + other.follower.servos[:5])


@pytest.mark.parametrize(
    ("keys", "arguments", "words"),
    [
        ("", [], "set `allow_motion = true` in [teleop.main]"),
        ("allow_motion = true", ["mian"], "Did you mean 'main'?"),
        ("", ["--calibrate"], "Run it in a terminal"),
    ],
)
def test_a_refusal_touches_no_servo(keys, arguments, words, tmp_path):
    with emulated_station(tmp_path, keys=keys) as station, station.rigd("teleop", *arguments) as p:
        output = p.communicate()[0]
    assert p.returncode == 2 and words in output
    assert not any(servo.writes for servo in station.follower.servos)


def test_an_uncalibrated_pair_is_guided_and_then_driven(tmp_path):
    follower, leader = Body("feetech", 1), Body("feetech", 2)
    operator = Operator(follower, leader)

    def until_it_was_read():
        servos = [body.chain.servos[0] for body in (follower, leader)]
        for _ in range(2):
            since_ns = time.monotonic_ns()
            wait_until(lambda since_ns=since_ns: max(s.now_ns for s in servos) > since_ns)

    with emulated_station(tmp_path, chains=(leader.chain, follower.chain)) as station:
        with station.rigd("teleop") as teleop:
            assert "Run `rigd teleop --calibrate`" in teleop.communicate()[0]
        with station.rigd("teleop", "--calibrate") as guide:
            for line in guide.stdout:
                if "press Enter" in line:
                    operator.wait(line, until_it_was_read)
                    print(file=guide.stdin, flush=True)
            assert guide.wait() == 0 and line.startswith("Done"), line
        with station.rigd("teleop") as teleop:
            read_until(teleop, "Torque is on")
            leader.pose(150)
            wait_until(lambda: abs(follower.counts() - 150).max() <= 1)
