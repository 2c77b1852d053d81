"""The drivers that need no SDK. The cameras' turn is in tests/cameras, and in the QEMU lane."""

import signal
from functools import partial

import pytest

from rigd_drivers.device import Site
from rigd_drivers.pedals.settings import KeyboardSettings, SerialSwitchSettings, UsbPedalSettings
from rigd_drivers.replay.settings import ReplayArm, ReplayCamera
from rigd_drivers.sim import events
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.conformance.suite import (
    NAME,
    Bench,
    Conformance,
    PedalBench,
    PedalConformance,
    StationBench,
)
from tests.conformance.third_party import LOAD_CELL, station_with
from tests.pedals.fifo import KEY_B, LEFT_CTRL, FifoPedal
from tests.pedals.modem import CTS, stand_in_modem
from tests.replay.datasets import write_dataset
from tests.servos.emulator import emulated_arm
from tests.tap.rig import tap_with_publisher
from tests.ur.emulator import emulated_ur


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, tmp_path)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return str(write_dataset(tmp_path_factory.mktemp("conformance") / "set", "v3.0"))


def simulated(settings, site):
    unplug, clear, hang = (
        partial(events.append, site.run_dir, kind, NAME) for kind in ("unplug", "clear", "hang")
    )
    return Bench(settings, site, NAME, unplug, clear, hang)


def emulated(settings, site, identity, emulator):
    hands = (emulator.unplug, emulator.plug, emulator.hang, emulator.resume)
    return Bench(settings, site, identity, *hands)


class TestSimulator(Conformance):
    @pytest.fixture(
        params=[SimCamera(width=64, height=48, depth=True), SimArm()], ids=["camera", "arm"]
    )
    def bench(self, request, site):
        return simulated(request.param, site)


class TestReplay(Conformance):
    @pytest.fixture(params=["camera", "arm"])
    def bench(self, request, site, dataset):
        if request.param == "camera":
            return simulated(ReplayCamera(dataset=dataset, source="left_wrist"), site)
        return simulated(ReplayArm(dataset=dataset, source="left"), site)


class TestServos(Conformance):
    @pytest.fixture(params=["feetech", "dynamixel"])
    def bench(self, request, site, tmp_path):
        with emulated_arm(request.param, tmp_path) as (settings, emulator):
            yield emulated(settings, site, "/dev/pts/|_port", emulator)


class TestUniversalRobots(Conformance):
    @pytest.fixture
    def bench(self, site):
        with emulated_ur() as (settings, controller):
            yield emulated(settings, site, settings.address, controller)


class TestTap(Conformance):
    @pytest.fixture
    def bench(self, site):
        with tap_with_publisher() as (settings, publisher):
            stop, resume = (
                partial(publisher.send_signal, s) for s in (signal.SIGSTOP, signal.SIGCONT)
            )
            yield Bench(settings, site, None, stop, resume, stop, resume)


class TestExamplePlugin(Conformance):
    @pytest.fixture
    def bench(self, tmp_path):
        counts = tmp_path / "counts.txt"
        table = {"driver": "load_cell", "path": counts.name}
        station = station_with(tmp_path, LOAD_CELL, signals={NAME: table})
        plug, hang = partial(counts.write_text, "12"), partial(counts.write_text, "")
        plug()
        hands = (counts.unlink, plug, hang, plug)
        return StationBench(
            station.signals[NAME], None, "load_cell.*counts", *hands, station=station
        )


class TestPedalAndHotkey(PedalConformance):
    @pytest.fixture(params=[UsbPedalSettings, KeyboardSettings])
    def bench(self, request, tmp_path):
        fifo = FifoPedal(tmp_path / "foot")

        def foot(down):
            for code in (LEFT_CTRL, KEY_B):
                (fifo.down if down else fifo.up)(code)

        settings = request.param(device=str(fifo.path), keys={"ctrl+b": "mark"})
        yield PedalBench(settings, "foot", fifo.unplug, fifo.plug, foot=foot)
        fifo.close()


class TestSerialSwitch(PedalConformance):
    @pytest.fixture
    def bench(self, tmp_path):
        with stand_in_modem(tmp_path / "switch") as modem:
            yield PedalBench(
                SerialSwitchSettings(device=modem.path),
                "switch",
                modem.unplug,
                modem.plug,
                foot=lambda down: setattr(modem, "closed", CTS * down),
            )
