"""Searches for the offset of recorded pictures that have no skew within the usual range."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rigd.timing.estimate import MIN_CORNERS, estimate
from rigd.timing.frames import CONTEXT_NS, FrameHistory
from rigd.timing.joints import JointHistory
from rigd.timing.model import NOISY, TrackModel, likelihood, rival_likelihood
from rigd.timing.monitor import Frames, Joints, measure
from rigd.timing.motion import Motion
from rigd.timing.results import PictureMatch
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import MIN_ROWS, Tracks, moving_tracks
from rigd.timing.window import SKEWS_MS, WHOLE

REACH_NS = 10_000_000_000  # To each side. A video that was cut wrongly is off by seconds.
OFFSETS_MS = np.arange(-REACH_NS, REACH_NS + 1, 50_000_000) / 1e6  # Windows then refine the best.
NEAR_MS = 150.0  # Nearer than this, a skew that only a search finds is too unsure to refuse.
MAX_WINDOWS = 12  # Each is fitted at every offset, which is most of the cost.
MIN_WINDOWS = 3  # One or two movements match somewhere by luck.
# The best offset's score, over that of nine in ten of the others. Luck reaches about 2.4.
WORTH_TRYING_RATIO, CONVINCING_RATIO = 1.5, 2.5
LINKS = 2  # So many shared patterns hold most of the fine motion of an arm's corners.
LINKED_SHARE = 0.6  # A passer-by's outline has about 0.5, and an arm 0.65 to 0.99.
LINKED_ROWS = 2 * MIN_ROWS  # Over fewer rows, two patterns fit much of anything.
SMOOTH_TERMS = 4  # A cubic is taken out of the steps first, since any smooth motion shares that.
SLIDING_SHARE = 0.05  # Corners whose paths differ less than this slide as one flat thing.

TimedTracks = list[tuple[int, Tracks]]  # Each with the instant from which it is timed.


def search(match: PictureMatch, joints: Joints, frames: Frames, inter_coded: bool) -> PictureMatch:
    """Add to `match` an offset or a reversal, if a skew can be measured once that is undone."""
    samples = _sample_windows(frames, inter_coded)
    if len(samples) < MIN_WINDOWS:
        return match

    def offset_ms(frames: Frames, guess_ms: float) -> float | None:
        moved = [(time_ns - round(guess_ms * 1e6), points) for time_ns, points in frames]
        skew_ms = estimate(measure(joints, "", moved, inter_coded)).skew_ms
        return None if skew_ms is None else guess_ms + skew_ms

    match = replace(match, shows_links=_shows_links(samples))
    guess_ms, prominence = _best_offset(joints, samples)
    if SKEWS_MS[0] < guess_ms < SKEWS_MS[-1] and prominence > CONVINCING_RATIO:
        match = replace(match, is_near=True)
    found_ms = offset_ms(frames, guess_ms) if prominence > WORTH_TRYING_RATIO else None
    if found_ms is not None:
        is_near = abs(found_ms) < NEAR_MS
        return replace(match, is_near=is_near, offset_ms=None if is_near else found_ms)
    mirror_ns = frames[0][0] + frames[-1][0]
    backwards = [(mirror_ns - time_ns, points) for time_ns, points in reversed(frames)]
    guess_ms, prominence = _best_offset(joints, _sample_windows(backwards, inter_coded))
    is_backwards = prominence > CONVINCING_RATIO and offset_ms(backwards, guess_ms) is not None
    return replace(match, is_backwards=is_backwards)


def _sample_windows(frames: Frames, inter_coded: bool) -> TimedTracks:
    """The tracks of a few windows with many moving corners, spread over the take."""
    history = FrameHistory()
    for frame in frames:
        history.add(*frame)
    history.cut()
    samples = [
        (window.stop_ns, tracks)
        for window in history.waiting
        if (tracks := moving_tracks(window, inter_coded)) and len(tracks.lengths) >= MIN_CORNERS
    ]
    return samples[:: 1 + len(samples) // MAX_WINDOWS]


def _best_offset(joints: Joints, samples: TimedTracks) -> tuple[float, float]:
    """The offset in milliseconds, and how far it stands out. No one window can decide."""
    motion = Motion()
    for stream, time_ns, position in joints:
        motion.add(stream, time_ns, position)
    scores = np.zeros(len(OFFSETS_MS))
    for stop_ns, tracks in samples:
        scores += np.sqrt(_scores(motion.states(), stop_ns, tracks))
    usual = np.quantile(scores[scores > 0], 0.9) if scores.any() else np.inf
    return float(OFFSETS_MS[scores.argmax()]), float(scores.max() / usual)


def _scores(histories: Sequence[JointHistory], stop_ns: int, tracks: Tracks) -> Floats:
    """At each offset, how much better than time alone the joints explain the tracks."""
    gains = np.zeros((len(OFFSETS_MS), len(tracks.lengths)))
    time_only = rival_likelihood(tracks)[WHOLE]
    for history in histories:
        span_ns = stop_ns - CONTEXT_NS - REACH_NS, stop_ns + REACH_NS
        if path := history.path(*span_ns, stop_ns, stop_ns):
            newest_s = tracks.frame_s[0] - OFFSETS_MS / 1e3
            inside = (newest_s > path.start_s + 1) & (newest_s < path.stop_s)
            if inside.any():
                fit = TrackModel(path, NOISY).fit(tracks, OFFSETS_MS[inside])[WHOLE]
                gain = (likelihood(fit, tracks.lengths) - time_only) / tracks.lengths
                gains[inside] = np.fmax(gains[inside], gain)
    return np.asarray(gains.clip(max=1).mean(axis=1))


def _shows_links(samples: TimedTracks) -> bool:
    shares = [share for _, tracks in samples if (share := _linked_share(tracks)) is not None]
    return len(shares) >= MIN_WINDOWS and bool(np.median(shares) >= LINKED_SHARE)


def _linked_share(tracks: Tracks) -> float | None:
    """How much of their fine motion the corners share, as those on a few rigid links do."""
    rows = int(np.median(tracks.lengths))
    if rows < LINKED_ROWS:
        return None
    xy = tracks.xy[:rows, :, tracks.lengths >= rows]
    apart = np.linalg.norm(xy - np.median(xy, axis=2, keepdims=True), axis=(0, 1))
    if np.median(apart) < SLIDING_SHARE * np.median(np.linalg.norm(xy, axis=(0, 1))):
        return 0.0
    steps = np.diff(xy, axis=0)
    smooth = np.linalg.qr(np.vander(np.linspace(-1, 1, rows - 1), SMOOTH_TERMS))[0]
    fine = steps - np.einsum("rt,st,sak->rak", smooth, smooth, steps, optimize=True)
    fine /= np.linalg.norm(fine, axis=(0, 1)) + 1e-9
    shared = np.linalg.svd(fine.reshape(rows - 1, -1), full_matrices=False)[0][:, :LINKS]
    return float(np.median((np.einsum("rl,rak->lak", shared, fine) ** 2).sum(axis=(0, 1))))
