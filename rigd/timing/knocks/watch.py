"""Watches one wrist camera for knocks, from its frames and its arm's streams as they come."""

from collections import deque
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rigd.timing.arms.models import Motion
from rigd.timing.frames import MAX_GAP_NS, MIN_PERIOD_NS, Points
from rigd.timing.knocks.hands import hand_at
from rigd.timing.knocks.jolts import OVERLAP_FRAMES, find_jolts
from rigd.timing.knocks.mount import AROUND_S, span_turns
from rigd.timing.knocks.turns import TurnWatch, carrying_arm, knock_of
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import CameraModel
from rigd.timing.rig.pieces import PIECE_S
from rigd.timing.smoothing import Floats
from rigd.timing.tracking import Grey
from rigd_calib.fingers import FOCAL_WIDTHS, FingerWatch, Knock
from rigd_calib.looks import OTHER_POSE_RAD, Hand, Look
from rigd_drivers.streams import JointStream, SignalStream

KEPT_ROWS_NS = 6_000_000_000
WAITING_PICTURES = 8
BLIND_POSES = 100  # Fingers that are in view have long been learned after so many poses.
SURE_SPANS = 10
# To save time, most spans are skipped, unless there has been a jolt, a break or a hint of a turn.
SKIPPED_SPANS, EAGER_SPANS, HINT_SIGMAS = 3, 20, 2.0
RECENT_NS = 90_000_000_000  # As long as a check takes.
SPAN_NS, AROUND_NS = round(PIECE_S * 1e9), round(AROUND_S * 1e9)
PICTURE_WAIT_NS = 150_000_000  # For the joints from just after it.


class _Rows:
    """The last seconds of one stream."""

    def __init__(self, stream: JointStream | SignalStream) -> None:
        self.stream = stream
        self.latest_ns = 0
        self._batches: list[tuple[NDArray[np.int64], Floats]] = []

    def add(self, time_ns: ArrayLike, rows: ArrayLike) -> None:
        times = np.array(time_ns, np.int64, ndmin=1)
        if len(times) and np.size(rows) == len(times) * len(self.stream.names):
            self._batches.append((times, np.array(rows, float).reshape(len(times), -1)))
            self.latest_ns = int(times[-1])
            while abs(self.latest_ns - self._batches[0][0][-1]) > KEPT_ROWS_NS:
                del self._batches[0]

    def motion(self, since_ns: int) -> Motion:
        recent = [*takewhile(lambda batch: batch[0][-1] >= since_ns, self._batches[::-1])]
        times, rows = map(np.concatenate, zip(*(recent[::-1] or self._batches), strict=True))
        return self.stream, times, rows


class KnockWatch:
    """Both witnesses of one wrist camera: the world against the arm's model, and the fingers."""

    def __init__(self, arm: str) -> None:
        self.fingers: FingerWatch | None = None
        self.model: CameraModel | None = None
        self.turns = TurnWatch()
        self.knock: Knock | None = None  # One that is sure is final.
        self._arm = arm
        self._rows: dict[str, _Rows] = {}
        self._frames: list[tuple[int, Points]] = []
        self._pictures: deque[tuple[int, Grey]] = deque(maxlen=WAITING_PICTURES)
        self._skew_ms = 0.0
        self._eager_spans = self._skipped_spans = 0
        self._poses = 0
        self._last_pose: Hand | None = None

    @property
    def lost_since_ns(self) -> int | None:
        """Since when the fingers have been lost, unless the model has stood in for them."""
        lost_ns = self.fingers.lost_since_ns if self.fingers else None
        return None if lost_ns is None or self.turns.count_since(lost_ns) >= SURE_SPANS else lost_ns

    @property
    def is_blind(self) -> bool:
        """Whether it has no model, and much motion has shown it no fingers of a known opening."""
        streams = (rows.stream for rows in self._rows.values())
        knows_gripper = any(stream.kind == "joints" and stream.grippers for stream in streams)
        sees_fingers = knows_gripper and self.fingers and self.fingers.looks
        return self._poses > BLIND_POSES and not (self.model or sees_fingers)

    def remember(self, size: Floats, looks: list[Look]) -> None:
        """Begin with the fingers that an earlier watch learned."""
        self.fingers = FingerWatch(size, FOCAL_WIDTHS * size[0], looks)

    def forget_unseen(self, now_ns: int) -> None:
        """Forget fingers that were not seen of late, as they may be from before a knock."""
        if self.fingers and not self.knock:
            self.fingers.forget_unseen(now_ns - RECENT_NS)

    def start_again(self, now_ns: int) -> None:
        """Take the camera as it is now, after a knock."""
        self.fingers = self.fingers and FingerWatch(self.fingers.size, self.fingers.focal_px)
        self.turns, self.knock, self._poses = TurnWatch(None, now_ns), None, 0
        self._pictures.clear()
        self.cut()

    def use(self, model: CameraModel | None, time_ns: int) -> None:
        """Judge by this model, which describes the camera as it is at that time."""
        self.model = model if carrying_arm(model) == self._arm else None
        self.turns = TurnWatch(
            self.model.arms[self._arm].error_deg if self.model else None, time_ns
        )
        self._skew_ms = 0.0
        self.cut()

    def add_rows(
        self, stream: JointStream | SignalStream, time_ns: ArrayLike, rows: ArrayLike
    ) -> None:
        """Add rows of any stream. Only the state of the camera's own arm is kept."""
        if (stream.arm, stream.role) == (self._arm, "state"):
            if stream.name not in self._rows or self._rows[stream.name].stream != stream:
                self._rows[stream.name] = _Rows(stream)
            self._rows[stream.name].add(time_ns, rows)

    def add_frame(self, time_ns: int, points: Points) -> None:
        since_ns = time_ns - self._frames[-1][0] if self._frames else MIN_PERIOD_NS
        if abs(since_ns) > MAX_GAP_NS:
            self.cut()
        elif since_ns < MIN_PERIOD_NS:
            return
        self._frames.append((time_ns, points))

    def add_picture(self, time_ns: int, grey: Grey) -> None:
        """Add a tracked frame's picture. About two a second are enough."""
        self._pictures.append((time_ns, grey))

    def cut(self) -> None:
        """Mark a break: the next frame does not continue the last."""
        self._frames, self._eager_spans = [], EAGER_SPANS

    def solve(self) -> Knock | None:
        """Weigh whatever has its joints by now."""
        if self.knock and self.knock.is_sure:
            self.cut()
        elif self._solve_pictures() | self._solve_span():
            self.knock = knock_of(self.fingers, self.turns)
        return self.knock

    def _solve_pictures(self) -> bool:
        joints = [rows for rows in self._rows.values() if rows.stream.kind == "joints"]
        newest_ns = max((rows.latest_ns for rows in joints), default=0)
        joints = [rows for rows in joints if newest_ns - rows.latest_ns < KEPT_ROWS_NS]
        latest_ns, has_news = min((rows.latest_ns for rows in joints), default=0), False
        while latest_ns and self._pictures and latest_ns > self._pictures[0][0] + PICTURE_WAIT_NS:
            time_ns, grey = self._pictures.popleft()
            if self.fingers is None or not self.fingers.takes(grey):
                self.fingers = FingerWatch.of(grey)
            if hand := hand_at([rows.motion(time_ns - AROUND_NS) for rows in joints], time_ns):
                focal_px = self.model.lens.focal_px if self.model else None
                self.fingers.feed(time_ns, grey, hand, focal_px)
                has_news = True
                if self._last_pose is None or hand.distance_rad(self._last_pose) > OTHER_POSE_RAD:
                    self._poses, self._last_pose = self._poses + 1, hand
        return has_news

    def _solve_span(self) -> bool:
        if not self._frames or self._frames[-1][0] < self._frames[0][0] + SPAN_NS + AROUND_NS:
            return False
        start_ns = self._frames[0][0]
        frames = [frame for frame in self._frames if frame[0] < start_ns + SPAN_NS]
        del self._frames[: len(frames)]
        self._find_jolts(frames + self._frames[:OVERLAP_FRAMES])
        rows = self._rows.get(self.model.arms[self._arm].model.stream) if self.model else None
        if self.model and rows and rows.latest_ns and self._is_span_due():
            motion = rows.motion(start_ns - 2 * AROUND_NS)
            footage = Footage(frames, [motion], self.model.lens.size, near_ms=self._skew_ms)
            for span in span_turns(footage, self.model):
                self.turns.add(span)
                self._eager_spans -= 1
                self._skew_ms = (self._skew_ms + span.skew_ms) / 2
        return True

    def _is_span_due(self) -> bool:
        is_eager = self._eager_spans > 0 or self.turns.sigmas > HINT_SIGMAS
        is_due = is_eager or self._skipped_spans >= SKIPPED_SPANS
        self._skipped_spans = 0 if is_due else self._skipped_spans + 1
        return is_due

    def _find_jolts(self, frames: list[tuple[int, Points]]) -> None:
        optics = self.model.lens if self.model else self.fingers
        if optics and (jolts := find_jolts(frames, np.array(optics.size), optics.focal_px)):
            self.turns.jolts += jolts
            self._eager_spans = EAGER_SPANS
