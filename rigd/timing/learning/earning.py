"""What a fitted model must show to earn its place. Each rule gives its objection, or None."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from rigd.timing.estimate import estimate
from rigd.timing.learning.clips import Clip
from rigd.timing.learning.fit import Fit
from rigd.timing.learning.slack.learn import learn_slack
from rigd.timing.learning.trial import Trial
from rigd.timing.monitor import measure
from rigd.timing.results import half_width_ms
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import CameraModel, LearnedCamera
from rigd.timing.window import Window

MAX_SYSTEMATIC_MS = 8.0  # A vaguer model could pass hardly any take against 10 ms.
ROUGH_SYSTEMATIC_MS = 4.0  # About what no model gives, so a rougher one must show that it helps.
MAX_POSE_ERROR_DEG = 12.0  # A vaguer pose gives corners to the wrong links.
MAX_STRAY_MS = 35.0  # More than slack adds to a rough skew, and less than a follower's lag.
# On real footage, right models explain 0.64 to 0.94 of the windows, and wrong ones under 0.5.
MIN_EXPLAINED_SHARE = 0.55
TRIED_FOOTAGES, TRIED_FRAMES = 3, 700  # About a minute in all, which bounds the cost.


def objection_to_trial(fit: Fit, trial: Trial, clips: Sequence[Clip]) -> str | None:
    """Why a fit to some of the motion fails on the rest."""
    if not trial.is_passed:
        return (
            f"The arm's model missed {min(trial.misfit, 1):.0%} of the motion that it was tried "
            "on. Check that it is the right model, and that the joints are calibrated."
        )
    if strays(fit, clips):
        return "The arm's model timed it far from where the joints alone do."
    return None


def objection_to_model(model: CameraModel, footages: Sequence[Footage]) -> str | None:
    """Why a finished model is too vague, or does not time its own footage."""
    if max(view.error_deg or 0 for view in model.arms.values()) > MAX_POSE_ERROR_DEG:
        return "The motion was too plain to settle the camera's pose."
    if (model.systematic_ms or 0) > MAX_SYSTEMATIC_MS:
        return "The motion was too plain to tell the joints' play from a delay."
    # A wrong model can fit a few corners of every span, and so pass its trial.
    timed = [*_windows(footages, LearnedCamera(model=model))]
    methods = [window.method for own in timed for window in own if window.evidence]
    if methods.count("rigid") <= MIN_EXPLAINED_SHARE * len(methods):
        return (
            "The arm's model fitted only some of the motion. Check that it is the right model, "
            "and that the pictures are neither mirrored nor stretched."
        )
    is_rough = (model.systematic_ms or 0) > ROUGH_SYSTEMATIC_MS
    if is_rough and _half_width_ms(timed) > _half_width_ms(_windows(footages, None)):
        return "There was too little motion for the arm's model to time it better than none does."
    if all(view.carrier is None for view in model.arms.values()) and _may_be_a_leader(footages):
        return "It may see only a leader arm. Point it at the follower."
    return None


def strays(fit: Fit, clips: Sequence[Clip]) -> bool:
    """Whether the fit's skews are far from those that the footage came with.

    So they are in a wrong minimum, and on a leader arm beside the follower, which fits as well.
    """
    pairs = zip(fit.clips, clips, strict=True)
    apart_ms = [fitted.skew_ms - given.skew_ms for fitted, given in pairs if given.is_timed]
    return bool(apart_ms) and abs(median(apart_ms)) > MAX_STRAY_MS


def _may_be_a_leader(footages: Sequence[Footage]) -> bool:
    """Whether the estimator with no model, which compares state with command, doubts the picture.

    A follower with slack can look like its leader, so the doubt must outlast learning that.
    """

    def is_doubted(learned: LearnedCamera | None) -> bool:
        skews = map(estimate, _windows(footages, learned))
        return all(skew.leader_doubt_ms or skew.reason == "unexplained" for skew in skews)

    return is_doubted(None) and is_doubted(LearnedCamera(slack=learn_slack(footages)))


def _half_width_ms(timed: Iterable[Sequence[Window]]) -> float:
    return median(half_width_ms(estimate(windows)) for windows in timed)


def _windows(footages: Sequence[Footage], learned: LearnedCamera | None) -> Iterator[list[Window]]:
    for each in footages[:TRIED_FOOTAGES]:
        yield measure(
            each.streams, "", each.frames[:TRIED_FRAMES], each.inter_coded, False, learned
        )
