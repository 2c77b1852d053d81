"""One camera's skew, from its windows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rigd.timing.results import Skew
from rigd.timing.window import SKEWS_MS, Window


def estimate(windows: Sequence[Window], earlier: Sequence[Window] = ()) -> Skew:
    if not any(window.arms for window in windows):
        return Skew(reason="no_evidence")
    moving = tuple(sorted({arm for window in windows for arm in window.moving_arms}))
    if not moving:
        return Skew(reason="still")
    curves = np.array([window.support for window in windows if window.support.size])
    if len(curves) < 3:
        return Skew(reason="imprecise", moving_arms=moving)
    total = curves.sum(axis=0)
    best = int(total.argmax())
    if np.mean(np.abs(SKEWS_MS[curves.argmax(axis=1)] - SKEWS_MS[best]) < 30) < 0.5:
        return Skew(reason="unexplained", moving_arms=moving)
    slopes = np.gradient(curves, SKEWS_MS, axis=1)
    sharpness = -np.gradient(slopes.sum(axis=0), SKEWS_MS)[best]
    skew_ms = float(SKEWS_MS[best] + slopes[:, best].sum() / sharpness)
    scatter = np.sqrt(len(curves)) * slopes[:, best].std(ddof=1) / sharpness
    half_ms = float(np.hypot(2.8 * scatter, 2))
    followed = tuple(sorted({arm for window in windows for arm in window.followed_arms}))
    own = Skew(skew_ms, (skew_ms - half_ms, skew_ms + half_ms), None, None, None, followed, moving)
    both = estimate([*earlier, *windows]) if earlier else own
    if both.skew_ms is None or abs(both.skew_ms - skew_ms) > half_ms:
        return own
    return replace(own, skew_ms=both.skew_ms, interval_ms=both.interval_ms)
