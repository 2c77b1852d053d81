"""Tries a model on motion that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.clips import Clip
from rigd.timing.learning.fit import Fit, grouped

EVERY_SPANS = 3  # One span in this many is held back.
MIN_HELD_SPANS = 2  # One movement can be predicted by luck.
WITNESSES = 3  # A span is as well predicted as the worst of this many best pieces.
# This share of the spans must be predicted so well. The rest may show a hand, or a held thing.
MAX_MISFIT, MIN_PREDICTED_SHARE = 0.15, 0.6


@dataclass(frozen=True)
class Trial:
    """How well a model predicted the corners of some spans."""

    misfit: float  # The share of their motion that it missed, in most spans.
    residual_px: float
    arms: tuple[str, ...]  # Those whose own corners it predicted.

    @property
    def is_passed(self) -> bool:
        return self.misfit <= MAX_MISFIT and bool(self.arms)


def held_back(clip: Clip) -> NDArray[np.bool_]:
    """Which pieces a fit must not see before its trial."""
    rank = np.unique(clip.pieces.spans, return_inverse=True)[1]
    return np.asarray(rank % EVERY_SPANS == 1)


def try_out(fit: Fit, clips: Sequence[Clip]) -> Trial:
    """Try the fit on these clips, which are other parts of its own and so have their skews."""
    clips = [replace(new, skew_ms=old.skew_ms) for new, old in zip(clips, fit.clips, strict=True)]
    clips = [clip for clip in clips if len(clip.pieces)]
    groups = grouped(fit.model, clips) if clips else []
    spans: dict[tuple[int, int], list[float]] = {}
    followers: dict[str, list[float]] = {arm: [] for arm in fit.model.arms}
    for group in groups:
        followers[group.arm] += group.scatter_px[group.misfits <= MAX_MISFIT].tolist()
        for span, misfit in zip(group.pieces.spans.tolist(), group.misfits.tolist(), strict=True):
            spans.setdefault((group.clip, span), []).append(misfit)
    misfits = [sorted(each)[WITNESSES - 1] for each in spans.values() if len(each) >= WITNESSES]
    arms = tuple(arm for arm, own in followers.items() if len(own) >= WITNESSES * MIN_HELD_SPANS)
    if len(misfits) < MIN_HELD_SPANS:
        return Trial(np.inf, np.inf, ())
    residual_px = np.median([px for own in followers.values() for px in own] or [np.inf])
    return Trial(float(np.quantile(misfits, MIN_PREDICTED_SHARE)), float(residual_px), arms)
