"""Learns one camera's rig from ordinary motion: a rigid model if one earns its place, or slack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from pydantic import ValidationError

from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.rig.clips import Clip, clip_of
from rigd.timing.rig.errors import with_errors
from rigd.timing.rig.fit import BETTER_SHARE, Fit, grouped, refine
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import ArmModel, CameraModel, LearnedCamera, Lens
from rigd.timing.rig.sight import usual_speed_rad_s
from rigd.timing.rig.slack.learn import learn_slack
from rigd.timing.rig.start.find import find_starts
from rigd.timing.rig.trial import Trial, held_back, try_out
from rigd.timing.window import CANDIDATES_MS

MIN_SPANS = 5  # Enough to fit on some, and to try the fit on the others.
SCREENING_ROUNDS = 5
MAX_SYSTEMATIC_MS, MAX_POSE_ERROR_DEG = 8.0, 12.0
MAX_STRAY_MS = 35.0  # More than slack adds to a rough skew, and less than a follower's lag.
LEADER_FOOTAGES, LEADER_FRAMES = 3, 450


class _NoModel(Exception):
    """Says in a sentence why the camera gets no rigid model."""


def learn_camera(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    starts: Sequence[CameraModel] = (),
    lens: Lens | None = None,
) -> LearnedCamera:
    """Learn from `starts`, such as the last shift's model, or else from nothing.

    `wrist_of` names the arm that is thought to carry the camera. `lens` is a calibrated one.
    """
    try:
        return LearnedCamera(model=_learn_model(footages, arms, wrist_of, starts, lens))
    except _NoModel as error:
        why = str(error)
    except (np.linalg.LinAlgError, ValidationError):
        why = "The fit of the arm's model to its view did not settle."
    return LearnedCamera(why_no_model=why, slack=learn_slack(footages, wrist_of is not None))


def _learn_model(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    starts: Sequence[CameraModel],
    lens: Lens | None,
) -> CameraModel:
    if not arms:
        raise _NoModel("No arm's model is known.")
    clips = [clip for footage in footages if (clip := clip_of(footage, arms))]
    if sum(len(np.unique(clip.pieces.spans)) for clip in clips) < MIN_SPANS:
        raise _NoModel("There was too little motion in its view to learn from.")
    usable = [start for start in starts if _is_for(start, arms, footages[0].size)]
    best = _best_fit(clips, usable, lens)
    if best is None or not best[1].is_passed:
        best = _best_fit(clips, find_starts(footages, arms, wrist_of, lens), lens) or best
    if best is None:
        raise _NoModel("No pose of the camera was found from which the arm's model fits its view.")
    fit, trial = best
    if not trial.is_passed:
        raise _NoModel(
            f"The arm's model missed {min(trial.misfit, 1):.0%} of the motion that it was tried "
            "on. Check that it is the right model, and that the joints are calibrated."
        )
    if _strays(fit, clips):
        raise _NoModel("The arm's model timed it far from where the joints alone do.")
    if _is_fixed(fit.model) and _may_show_a_leader(footages):
        raise _NoModel("It may see only a leader arm. Point it at the follower.")
    seen = fit.model.model_copy(update={"arms": {arm: fit.model.arms[arm] for arm in trial.arms}})
    timed = [replace(c, skew_ms=own.skew_ms) for c, own in zip(clips, fit.clips, strict=True)]
    model = with_errors(refine(timed, seen, lens is not None))
    if max(view.error_deg or 0 for view in model.arms.values()) > MAX_POSE_ERROR_DEG:
        raise _NoModel("The motion was too plain to settle the camera's pose.")
    if (model.systematic_ms or 0) > MAX_SYSTEMATIC_MS:
        raise _NoModel("The motion was too plain to tell the joints' play from a delay.")
    speed_rad_s = usual_speed_rad_s(footages, model.arms)
    return model.model_copy(update={"residual_px": trial.residual_px, "speed_rad_s": speed_rad_s})


def _is_for(start: CameraModel, arms: Mapping[str, ArmModel], size: tuple[int, int]) -> bool:
    """Whether an earlier model is one of these arms, in pictures of this size."""

    def shape(model: ArmModel) -> object:
        return model.stream, model.kinematics, [reading.channel for reading in model.readings]

    return start.lens.size == tuple(size) and all(
        arm in arms and shape(view.model) == shape(arms[arm]) for arm, view in start.arms.items()
    )


def _strays(fit: Fit, clips: Sequence[Clip]) -> bool:
    """Whether the fit's skews are far from those that the footage came with.

    So they are in a wrong minimum, and on a leader arm beside the follower, which fits as well.
    """
    pairs = zip(fit.clips, clips, strict=True)
    apart_ms = [fitted.skew_ms - given.skew_ms for fitted, given in pairs if given.is_timed]
    return bool(apart_ms) and abs(median(apart_ms)) > MAX_STRAY_MS


def _is_fixed(model: CameraModel) -> bool:
    return all(view.carrier is None for view in model.arms.values())


def _may_show_a_leader(footages: Sequence[Footage]) -> bool:
    """Whether the estimator that compares state with command doubts each footage that is tried."""
    skews = (
        estimate(measure(each.streams, "", each.frames[:LEADER_FRAMES], each.inter_coded))
        for each in footages[:LEADER_FOOTAGES]
    )
    return all(skew.leader_doubt_ms or skew.reason == "unexplained" for skew in skews)


def _best_fit(
    clips: Sequence[Clip], starts: Iterable[CameraModel], lens: Lens | None
) -> tuple[Fit, Trial] | None:
    """The best start's fit to most of the motion, with its trial on the rest."""
    shown = [clip.only(~held_back(clip)) for clip in clips]
    starts = [start.model_copy(update={"lens": lens or start.lens}) for start in starts]
    fits = [
        refine([_timed(clip, start) for clip in shown], start, bool(lens), SCREENING_ROUNDS)
        for start in starts
    ]
    if not fits:
        return None
    best = min(fits, key=lambda fit: (_strays(fit, clips), try_out(fit, shown).misfit))
    best = refine(best.clips, best.model, bool(lens))
    return best, try_out(best, [clip.only(held_back(clip)) for clip in clips])


def _timed(clip: Clip, model: CameraModel) -> Clip:
    """The clip at the skew at which a rough model fits it best, unless its skew is known."""

    def misfit(trial: Clip) -> float:
        misfits = np.concatenate([group.misfits for group in grouped(model, [trial])])
        return float(np.quantile(misfits, BETTER_SHARE))

    if clip.is_timed:
        return clip
    return min((replace(clip, skew_ms=float(ms)) for ms in CANDIDATES_MS[1::3]), key=misfit)
