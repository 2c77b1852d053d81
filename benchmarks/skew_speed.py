"""The CPU cost of measuring skew, and the kernels against plain numpy."""

import time
from functools import partial

import cv2

from rigd.timing import kernels
from rigd.timing.change import ChangeAlarm
from rigd.timing.estimate import estimate
from rigd.timing.lag import lag_ms
from rigd.timing.learning.learn import learn_camera
from rigd.timing.model import likelihood
from rigd.timing.monitor import measure, warm_up
from rigd.timing.rig.footage import Footage
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing import reference
from tests.timing.rendered import Rendered, tracked

SECONDS = 20
REPEATS = 10


def cpu_ms(work, repeats=1):
    start_s = time.process_time()
    for _ in range(repeats):
        result = work()
    return 1e3 * (time.process_time() - start_s) / repeats, result


def live_answers(windows):
    alarm = ChangeAlarm()
    return [(alarm.add(window), estimate(windows[: n + 1])) for n, window in enumerate(windows)]


def per_frame(name, camera):
    arms = {side: SimArm(side=side) for side in ("left", "right")}
    station = Rendered({name: camera, **arms}, seed=0, seconds=SECONDS)
    pictures, joints = list(station.pictures(name)), station.joints()
    track_ms, frames = cpu_ms(lambda: list(tracked(pictures)))
    footage = [Footage(frames, joints, station.lens(name).size)]
    rigs = {
        "a model": learn_camera(footage, station.arms(), camera.arm, [station.camera(name)]),
        "learned slack": learn_camera(footage, {}, camera.arm),
        "nothing learned": None,
    }
    for title, learned in rigs.items():
        work = partial(measure, joints, name, frames, False, bool(camera.arm), learned)
        solve_ms, windows = cpu_ms(work)
        answer_ms, _ = cpu_ms(partial(live_answers, windows))
        parts = [ms / len(frames) for ms in (track_ms, solve_ms, answer_ms)]
        print(
            f"{name}, 640x480, two arms moving, {title}: {sum(parts):.2f} ms a frame",
            "(tracking {:.2f}, windows {:.2f}, estimate and alarm {:.2f})".format(*parts),
        )
    return {stream.role: (times[:1000], rows[:1000]) for stream, times, rows in joints}


def against_numpy():
    problem = reference.problem(0)

    def compiled():
        depths = zip(kernels.residuals(*problem), problem[-1], strict=True)
        return [likelihood(sums, lengths) for sums, lengths in depths]

    numba_ms, _ = cpu_ms(compiled, REPEATS)
    numpy_ms, _ = cpu_ms(lambda: reference.log_likelihoods(*problem), REPEATS)
    print(f"kernels {numba_ms:.2f} ms, numpy {numpy_ms:.2f} ms: {numpy_ms / numba_ms:.1f} times")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    warm_up()
    per_frame("top", SimCamera(view="top", width=640, height=480))
    roles = per_frame("wrist", SimCamera(view="wrist", arm="left", width=640, height=480))
    print(
        f"lag over 10 s: {cpu_ms(lambda: lag_ms(*roles['command'], *roles['state']), 10)[0]:.1f} ms"
    )
    against_numpy()
