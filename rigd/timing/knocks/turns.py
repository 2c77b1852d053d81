"""Finds a wrist camera's knock in the turns that spans of its footage show, and by its fingers."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rigd.timing.rig.learned import ArmView, CameraModel
from rigd.timing.smoothing import Floats
from rigd_calib.fingers import FingerWatch, Knock
from rigd_calib.geometry import inverse, rotation_vector

HARMLESS_DEG, KNOCK_DEG = 0.5, 1.25
# In standard errors: by how much a turn must exceed a harmless one, or after a jolt of its own size
# and direction, by how much it must exceed none. The last overrules fingers that stayed in place.
SIGMAS, JOLT_SIGMAS, OVERRULING_SIGMAS = 5.0, 4.0, 8.0
JOLT_SHARE = 0.6  # Of a jolt, that must have lasted.
JOLT_SCORE = 11.0  # What has lasted is at most so many variances from the jolt.
JOLT_MISFIT = 0.5  # Of a knock that was found otherwise, by which its jolt may differ.
EARLY_JOLT_NS = 3_000_000_000  # Fingers can seem in place by chance for a moment after a knock.
MOST_JOLTS = 40
SPAN_ERROR_DEG = 0.3  # What play and sag leave in a span, however many corners it has.
ALIKE_SPANS = 40  # Spans share the model's errors, so no number of them is worth more than these.
LATEST_SPANS = (3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 80)  # Each is tried against those before.
OUTLIER_SCORE = 8.0  # A span that is this many variances from the others counts for half.
USUAL_SCORE = 2.37  # The median, for three axes.
LEAST_DISPERSION, DISPERSION_PRIOR_SPANS = 0.5, 8
SHARED_NATS = 4.0  # Must remain without the strongest span, which may hold a step in timing.
ONSET_NATS = 4.0  # A knock may have begun at any span that is no less likely than this.
BOUND_SIGMAS = 3.6  # A model's `error_deg`, in standard errors about one axis.
UNKNOWN_DEG = 30.0


@dataclass(frozen=True)
class SpanTurn:
    """How far a camera is turned from its model's mount, in a span of a second or two."""

    start_ns: int
    stop_ns: int
    turn: Floats  # A rotation vector, in the camera's axes.
    covariance: Floats
    skew_ms: float


@dataclass(frozen=True)
class Jolt:
    """A sudden turn of the whole picture, between two frames."""

    start_ns: int
    stop_ns: int
    turn: Floats


def carrying_arm(model: CameraModel | None) -> str | None:
    """The arm that carries the camera. None if it is fixed, or has no model."""
    arms = model.arms.items() if model else ()
    return next((arm for arm, view in arms if view.carrier is not None), None)


def turn_between(old: CameraModel | None, new: CameraModel | None) -> Floats | None:
    """A wrist camera's turn from one model to another, if that is a knock beyond their errors."""
    if not (old and new and (arm := carrying_arm(old)) and arm == carrying_arm(new)):
        return None
    before, after = old.arms[arm], new.arms[arm]
    if _mount_of(before) != _mount_of(after):
        return None
    turn = rotation_vector(inverse(np.array(before.mount_from_camera)) @ after.mount_from_camera)
    error_deg = np.hypot(before.error_deg or 0, after.error_deg or 0)
    is_knock = np.degrees(np.linalg.norm(turn)) > max(KNOCK_DEG, HARMLESS_DEG + error_deg)
    return turn if is_knock else None


def _mount_of(view: ArmView) -> object:
    """What a wrist camera's pose is measured from."""
    return view.carrier, view.model.kinematics, view.model.readings[view.carrier or 0 :][:1]


class TurnWatch:
    """Tests the latest spans' turn against that of all before them, and of the model.

    `error_deg` is the model's, or None if the camera may have turned since that was learned.
    """

    def __init__(self, error_deg: float | None = None, began_ns: int = 0) -> None:
        self._began_ns = began_ns
        self.jolts: deque[Jolt] = deque(maxlen=MOST_JOLTS)
        self._spans: list[SpanTurn] = []
        known_deg = UNKNOWN_DEG if error_deg is None else error_deg
        # The normal equations of the model and the forgotten spans, as [matrix | vector].
        self._past = np.eye(3, 4) * (BOUND_SIGMAS / max(known_deg, SPAN_ERROR_DEG)) ** 2
        self.knock: Knock | None = None
        self.sigmas = 0.0  # By how much the clearest turn exceeds a harmless one.

    def add(self, span: SpanTurn) -> None:
        self._spans.append(span)
        turns, weights = self._in_degrees()
        starts_ns = np.array([each.start_ns for each in self._spans])
        jolts = [jolt for jolt in self.jolts if jolt.stop_ns <= span.start_ns]
        counts = np.array(
            [(starts_ns >= jolt.stop_ns).sum() for jolt in jolts]
            + [min(count, len(turns)) for count in LATEST_SPANS]
        )
        is_after = np.arange(len(turns)) >= len(turns) - counts[:, None]
        before, before_covariance = _pool(turns, weights, ~is_after, self._past)
        after, covariance = _pool(turns, weights, is_after, np.eye(3, 4) / UNKNOWN_DEG**2)
        gains = is_after * _gains(turns, weights, before[:, None], after[:, None])
        is_shared = gains.sum(axis=1) - gains.max(axis=1) >= SHARED_NATS
        steps = (after - before) * (is_shared & (counts >= LATEST_SPANS[0]))[:, None]
        covariance = covariance * (1 + counts[:, None, None] / ALIKE_SPANS) + before_covariance
        sigmas = _excess_sigmas(steps, covariance)
        best = int(sigmas.argmax())
        self.sigmas = float(sigmas[best])
        self.knock = _lasting(jolts, steps[: len(jolts)], covariance[: len(jolts)])
        if self.knock is None and self.sigmas >= SIGMAS:
            self.knock = self._placed(turns, weights, before[best], after[best])
        if len(turns) > LATEST_SPANS[-1]:
            trust = _trust(_squares(turns[0] - after[-1], weights[0]))
            self._past += trust * np.column_stack([weights[0], weights[0] @ turns[0]])
            del self._spans[0]
            while self.jolts and self.jolts[0].stop_ns < starts_ns[0]:
                self.jolts.popleft()

    def count_since(self, time_ns: int) -> int:
        """How many spans the model has explained from then on."""
        return sum(span.start_ns >= time_ns for span in self._spans)

    def since(self, time_ns: int) -> "TurnWatch":
        """A watch that knows only the spans from then on, as after a knock."""
        watch = TurnWatch(began_ns=time_ns)
        watch._spans = [span for span in self._spans if span.start_ns >= time_ns]
        return watch

    def _in_degrees(self) -> tuple[Floats, Floats]:
        """The spans' turns, and their inverse covariances, scaled by how neighbours disagree."""
        turns, covariances = _stacked(self._spans)
        scores = _squares(np.diff(turns, axis=0), _inverse(covariances[1:] + covariances[:-1]))
        dispersion = np.median([*scores / USUAL_SCORE, *[1] * DISPERSION_PRIOR_SPANS])
        return turns, _inverse(covariances) / max(dispersion, LEAST_DISPERSION)

    def _placed(self, turns: Floats, weights: Floats, before: Floats, after: Floats) -> Knock:
        """The knock, with the first and last moments at which it may have come."""
        gains = np.cumsum(_gains(turns, weights, before, after)[::-1])[::-1]
        first, *_, last = np.flatnonzero(gains > gains.max() - ONSET_NATS).repeat(2)
        # A knock late in a span hardly shows in it.
        since_ns = self._spans[first - 1].start_ns if first else self._began_ns
        return Knock(np.radians(after - before), since_ns, self._spans[last].stop_ns, is_sure=True)


def _excess_sigmas(steps: Floats, covariances: Floats) -> Floats:
    """By how many standard errors each step exceeds a harmless turn, or 0 if it is no knock.

    Motion that is all alike leaves some axis open, so a step is taken along one that is known.
    """
    axes = (_inverse(covariances + SPAN_ERROR_DEG**2 * np.eye(3)) @ steps[..., None])[..., 0]
    sizes = (axes * steps).sum(axis=1) / (lengths := np.linalg.norm(axes, axis=1) + 1e-12)
    errors = np.sqrt(_squares(axes, covariances)) / lengths + 1e-12
    return np.where(sizes >= KNOCK_DEG, (sizes - HARMLESS_DEG) / errors, 0)


def _lasting(jolts: list[Jolt], steps: Floats, covariances: Floats) -> Knock | None:
    """The jolt that the spans after it bear out best, if any."""
    turns, weights = np.degrees([j.turn for j in jolts]).reshape(-1, 3), _inverse(covariances)
    whole, missed = _squares(turns, weights), _squares(steps - turns, weights)
    shares = (turns[:, None] @ weights @ steps[..., None])[:, 0, 0] / whole
    lasts = (shares > JOLT_SHARE) & (missed < JOLT_SCORE)
    lasts &= shares * np.sqrt(whole) >= JOLT_SIGMAS
    lasts &= shares * np.linalg.norm(turns, axis=1) >= KNOCK_DEG
    if not lasts.any():
        return None
    jolt = jolts[np.where(lasts, _squares(steps, weights) - missed, -np.inf).argmax()]
    return Knock(jolt.turn, jolt.start_ns, jolt.stop_ns, is_sure=True)


def pooled_turn(spans: Sequence[SpanTurn]) -> Floats | None:
    """The turn that spans show together, if it is clearly more than a harmless one."""
    turns, covariances = _stacked(spans)
    everything, vague = np.ones((1, len(spans)), bool), np.eye(3, 4) / UNKNOWN_DEG**2
    (turn,), (covariance,) = _pool(turns, _inverse(covariances), everything, vague)
    is_clear = _squares(turn, _inverse(covariance)) > JOLT_SIGMAS**2
    return np.radians(turn) if is_clear and np.linalg.norm(turn) >= KNOCK_DEG else None


def knock_of(fingers: FingerWatch | None, turns: TurnWatch) -> Knock | None:
    """What both witnesses say together, at the instant of its jolt if there was one."""
    knock = fingers.knock if fingers else None
    if turns.knock and not (knock and knock.is_sure):
        knock = _despite(fingers, turns.knock, turns.sigmas) or knock
    if knock is None:
        return None
    misfits = {
        jolt.start_ns: np.linalg.norm(jolt.turn - knock.turn) / np.linalg.norm(knock.turn)
        for jolt in turns.jolts
        if knock.since_ns - EARLY_JOLT_NS <= jolt.start_ns <= knock.by_ns
    }
    at_ns = min(misfits, key=misfits.__getitem__, default=None)
    return replace(knock, since_ns=at_ns) if at_ns and misfits[at_ns] < JOLT_MISFIT else knock


def _despite(fingers: FingerWatch | None, knock: Knock, sigmas: float) -> Knock | None:
    """Fingers that stayed in place make the model's knock later, or rule it out."""
    since_ns = fingers.steady_until_ns(knock.since_ns, knock.turn) if fingers else knock.since_ns
    if since_ns < knock.by_ns:
        return replace(knock, since_ns=since_ns)
    return knock if sigmas >= OVERRULING_SIGMAS else None  # A speck on the lens stays put too.


def _stacked(spans: Sequence[SpanTurn]) -> tuple[Floats, Floats]:
    turns = np.degrees([span.turn for span in spans]).reshape(-1, 3)
    covariances = np.degrees(np.degrees([span.covariance for span in spans])).reshape(-1, 3, 3)
    return turns, covariances + SPAN_ERROR_DEG**2 * np.eye(3)


def _pool(turns: Floats, weights: Floats, members: Floats, known: Floats) -> tuple[Floats, Floats]:
    """The robust mean of each set of spans, [set, span], with its covariance."""
    equations = np.concatenate([weights, weights @ turns[..., None]], axis=2)
    trust = members * 1.0
    for _ in range(4):
        total = np.tensordot(trust, equations, 1) + known
        covariance = _inverse(total[..., :3])
        mean = (covariance @ total[..., 3:])[..., 0]
        trust = members * _trust(_squares(turns - mean[:, None], weights))
    return mean, covariance


def _gains(turns: Floats, weights: Floats, before: Floats, after: Floats) -> Floats:
    """By how many nats each span favours the turn `after`."""
    old, new = (np.log(_trust(_squares(turns - each, weights))) for each in (before, after))
    return np.asarray(OUTLIER_SCORE / 2 * (new - old))


def _trust(scores: Floats) -> Floats:
    return 1 / (1 + scores / OUTLIER_SCORE)


def _squares(vectors: Floats, matrices: Floats) -> Floats:
    return np.asarray((vectors[..., None, :] @ matrices @ vectors[..., None])[..., 0, 0])


def _inverse(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.inv(matrices), float)
