import pytest

from rigd.shift.health import Health
from rigd.shift.reports import DeviceReport
from tests.shift.bench import Bench


def cpu_shortfall(workers, cores):
    health = Health(Bench().station)
    health.cores = cores
    for name, needed in workers.items():
        health.receive(name, DeviceReport(cores=needed))
    return health.cpu_problem


@pytest.mark.parametrize(
    ("workers", "cores", "words"),
    [
        ({"top": 0.7, "wrist": 0.8}, 2, "about 1.7 of 2 cores"),
        ({"top": 1.3, "wrist": 0.2}, 8, "top needs 1.3 cores"),
    ],
)
def test_too_little_cpu_is_told(workers, cores, words):
    assert words in cpu_shortfall(workers, cores)


def test_enough_cpu_is_not():
    assert cpu_shortfall({"top": 0.7, "wrist": 0.6}, 2) is None


def test_it_is_told_before_the_shift_and_in_its_check():
    bench = Bench()
    assert not bench.machine.health.warnings()
    bench.worker_cores = 0.5
    assert bench.wait(1) == "idle"
    (warning,) = bench.machine.health.warnings()
    assert "may drop frames" in warning
    bench.begin_shift()
    assert bench.machine.shifts.latest_check.results[0].warning == warning
