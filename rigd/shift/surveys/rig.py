"""Learns each camera's rig from the motion of the latency step, and times the camera with it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from rigd.config.models import station_arms
from rigd.config.station import Station
from rigd.plugins import call_in_thread
from rigd.shift.latency_step import PRECISION_SHARE, WHOLE_SHARE, LearnOrder
from rigd.shift.reports import SECOND_NS, LearnerReport, Learning
from rigd.shift.surveys.motion import ArmMotion, arm_motions
from rigd.shift.surveys.observations import Observations
from rigd.timing.arms.calibrated import calibrated_start, known_lens
from rigd.timing.estimate import estimate
from rigd.timing.frames import CONTEXT_NS
from rigd.timing.learning.learn import learn_camera
from rigd.timing.learning.slack.learn import learn_slack
from rigd.timing.monitor import measure
from rigd.timing.motion import AFTER_NS
from rigd.timing.results import Skew, half_width_ms, random_ms
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.window import Window, within
from rigd_calib.model import Calibration
from rigd_drivers.streams import CameraStream

log = logging.getLogger(__name__)

ASKING_S = 4  # Of motion, after which the operator is told what it lacks.
# Of motion to learn from: if it lacks nothing, and whatever it lacks. A task may spare a joint.
LEAST_S, ENOUGH_S = 8, 11
ALL_ARMS_S = 20  # A fixed camera may yet see an arm that has not moved, and must learn that too.
GROWTH = 1.7  # With so much more motion, a rig that was not learned well is learned again.
MODEL_SHARE = 1 / 5  # Of the limit: the half-width that a little more motion gives a model.
MODEL_PATIENCE_S = 60
GAVE_UP = "Learning the model was given up. The daemon's log says why."


@dataclass
class _Camera:
    since_ns: int
    moving_s: float = 0
    needed_s: float = ENOUGH_S  # For the next attempt.
    attempts: int = 0
    learned_from_s: float = 0
    learned: LearnedCamera | None = None
    may_yet_get_model: bool = False
    windows: list[Window] = field(default_factory=list)  # By `learned`.
    skew: Skew = field(default_factory=lambda: Skew(reason="no_evidence"))
    is_settled: bool = False

    @property
    def is_ready(self) -> bool:
        return not self.is_settled and self.moving_s >= self.needed_s

    def settle(self, limit_ms: float) -> None:
        """Decide whether more motion is worth asking for. A poor first attempt gets a second."""
        is_rigid = self.skew.method == "rigid"
        if self.attempts > 1:
            share = 1.0
        elif self.learned_from_s >= ENOUGH_S:
            share = WHOLE_SHARE if is_rigid else 1.0
        else:
            share = MODEL_SHARE if is_rigid else WHOLE_SHARE
        self.is_settled = (
            random_ms(self.skew) <= limit_ms * PRECISION_SHARE
            and half_width_ms(self.skew) <= limit_ms * share
            and (self.attempts > 1 or not self.may_yet_get_model)
        )

    def report(self) -> Learning:
        return Learning(
            since_ns=self.since_ns,
            progress=1 if self.is_settled else min(1, self.moving_s / self.needed_s) * 0.8,
            is_ready=self.is_ready,
            is_settled=self.is_settled,
            learned=self.learned,
            skew=self.skew,
        )


class RigSurvey:
    """Learns a camera once it has seen enough motion, and again from more if that is needed."""

    def __init__(self, station: Station, calibration: Calibration | None) -> None:
        self.report = LearnerReport()  # Replaced whole, since another thread reads it.
        self._station = station
        self._calibration = calibration
        self._cameras: dict[str, _Camera] = {}
        self._hangs = False

    def update(self, seen: Observations, orders: Mapping[str, LearnOrder]) -> None:
        """Take in the latest motion, and learn at most one camera."""
        arms = arm_motions(seen.motions())
        for name, order in orders.items():
            self._count_motion(name, order, arms)
        is_asking = any(arm.moving_s(0) > ASKING_S for arm in arms.values())
        lacking = next((a.lacking for a in arms.values() if is_asking and a.lacking), None)
        unsettled = [name for name in orders if not self._cameras[name].is_settled]
        footages = {name: _footages(seen, name, orders[name]) for name in unsettled}
        for name in unsettled:
            self._measure(name, footages[name])
        self._publish(lacking)
        if ready := [name for name in unsettled if self._cameras[name].is_ready and footages[name]]:
            name = min(ready, key=lambda name: self._cameras[name].attempts)
            stream = seen.streams[name]
            assert isinstance(stream, CameraStream)
            self._learn(stream, footages[name], orders[name])
            self._measure(name, footages[name])
            self._publish(lacking)

    def _publish(self, lacking: str | None) -> None:
        cameras = {name: camera.report() for name, camera in self._cameras.items()}
        self.report = LearnerReport(cameras=cameras, lacking=lacking)

    def _count_motion(self, name: str, order: LearnOrder, arms: Mapping[str, ArmMotion]) -> None:
        if name not in self._cameras or self._cameras[name].since_ns != order.since_ns:
            self._cameras[name] = _Camera(order.since_ns)
        camera = self._cameras[name]
        followed = [arms[arm] for arm in order.followed_arms or arms if arm in arms]
        camera.moving_s = max((arm.moving_s(order.since_ns) for arm in followed), default=0)
        is_fixed = self._station.camera_streams[name].arm is None
        awaits_arm = is_fixed and any(a.moving_s(order.since_ns) < ASKING_S for a in arms.values())
        if not camera.attempts:
            is_varied = order.followed_arms and not any(arm.lacking for arm in followed)
            camera.needed_s = LEAST_S if is_varied else ENOUGH_S
            camera.needed_s = ALL_ARMS_S if awaits_arm and len(arms) > 1 else camera.needed_s

    def _learn(self, stream: CameraStream, footages: Sequence[Footage], order: LearnOrder) -> None:
        camera, learned = self._cameras[stream.name], None
        if order.tries_model and not self._hangs:
            attempt = call_in_thread(MODEL_PATIENCE_S, partial(self._try, stream, footages, order))
            if not attempt.done():
                self._hangs = True
                log.error("Learning camera %s took over %d s.", stream.name, MODEL_PATIENCE_S)
            elif error := attempt.exception():
                log.error("Learning camera %s failed. Please report this: %r", stream.name, error)
            else:
                learned, camera.may_yet_get_model = attempt.result()
        if learned is None:
            learned = self._without_model(stream.name, footages, GAVE_UP)
            camera.may_yet_get_model = False
        camera.learned, camera.windows = learned, []
        camera.attempts, camera.learned_from_s = camera.attempts + 1, camera.moving_s
        camera.needed_s = camera.moving_s * GROWTH
        if camera.moving_s < ENOUGH_S:  # It may have waited for other cameras.
            camera.needed_s = LEAST_S * GROWTH

    def _try(
        self, stream: CameraStream, footages: Sequence[Footage], order: LearnOrder
    ) -> tuple[LearnedCamera, bool]:
        """What is learned, and whether that lacks a model although the arms have one."""
        calibration, size = self._calibration, footages[0].size
        known = station_arms(self._station, calibration, footages[0].streams)
        wrist_of = self._station.camera_streams[stream.name].arm
        seen_arms = [wrist_of] if wrist_of else order.followed_arms or list(known.why_not)
        why_not = [known.why_not[arm] for arm in seen_arms if arm in known.why_not]
        if why_not and (wrist_of or order.followed_arms or not known.models):
            return self._without_model(stream.name, footages, why_not[0]), False
        earlier = self._cameras[stream.name].learned
        starts = [
            earlier and earlier.model,
            order.start,
            calibrated_start(stream, calibration, known.models, size),
        ]
        lens = known_lens(stream, calibration, size)
        learned = learn_camera(footages, known.models, wrist_of, [s for s in starts if s], lens)
        return learned, learned.model is None

    def _without_model(self, name: str, footages: Sequence[Footage], why: str) -> LearnedCamera:
        on_wrist = bool(self._station.camera_streams[name].arm)
        return LearnedCamera(why_no_model=why, slack=learn_slack(footages, on_wrist))

    def _measure(self, name: str, footages: Sequence[Footage]) -> None:
        """Add the windows of the frames that are new, as the monitor would solve them."""
        camera, on_wrist = self._cameras[name], bool(self._station.camera_streams[name].arm)
        if camera.learned is None:
            return
        for footage in footages:
            since_ns = camera.windows[-1].stop_ns if camera.windows else 0
            frames = [frame for frame in footage.frames if frame[0] >= since_ns - CONTEXT_NS]
            if frames and frames[-1][0] > since_ns + SECOND_NS // 2:
                found = measure(footage.streams, name, frames, False, on_wrist, camera.learned)
                camera.windows += within(found, since_ns, 1 << 62)
        camera.skew = estimate(camera.windows)
        camera.settle(self._station.rules.limit("skew", name))


def _footages(seen: Observations, camera: str, order: LearnOrder) -> list[Footage]:
    """A camera's footage, up to the last whole second that has its joints."""
    until_ns = (seen.latest_ns(camera) - AFTER_NS) // SECOND_NS * SECOND_NS
    footages = seen.footages(camera, order.since_ns, until_ns)
    return [replace(footage, near_ms=order.near_ms) for footage in footages]
