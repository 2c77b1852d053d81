"""Checks a sweep against a stored calibration, and names what moved."""

from collections.abc import Collection, Mapping

from rigd_calib import Array
from rigd_calib.arms.sightings import Observers
from rigd_calib.checks import backgrounds, messages
from rigd_calib.checks.arms import ArmCheck
from rigd_calib.checks.fixed import FixedCheck
from rigd_calib.checks.swaps import find_swap
from rigd_calib.model import Calibration, Camera
from rigd_calib.optics.intrinsics import try_lens
from rigd_calib.optics.seed import groups, without_delays
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import Views, choose_instants, shared_counts, views_at
from rigd_calib.report import Finding, Limits, Report
from rigd_calib.sweep import CameraSweep, Sweep

MIN_SHARED_VIEWS = 8
MIN_OWN_VIEWS = 4
MOST_INSTANTS_A_CAMERA = 30


def check(
    calibration: Calibration,
    sweep: Sweep,
    limits: Limits | None = None,
    drifts_mm: Mapping[str, float] | None = None,
    wrists: Collection[str] = (),
) -> Report:
    """Judge each camera and arm of a calibration by a new sweep.

    `drifts_mm` is how far fixed cameras' backgrounds have shifted since they were calibrated.
    `wrists` are the cameras that ride on an arm. They may do with only a lens.
    """
    limits, board, drifts_mm = limits or Limits(), calibration.parsed_board(), drifts_mm or {}
    cameras = calibration.cameras
    tracks = {
        n: CornerTrack.of(board, footage) for n, footage in sweep.cameras.items() if n in cameras
    }
    if swap := find_swap(calibration, sweep, tracks, limits):
        return Report.of({name: _swapped(name, swap) for name in cameras}, {})
    findings = {n: f for n in cameras if (f := _unusable(n, cameras[n], sweep.cameras.get(n)))}
    usable = {name: track for name, track in tracks.items() if name not in findings}
    observers = Observers.of(board, usable, cameras)
    arm_check = ArmCheck(calibration, sweep, observers, limits)

    if len(observers.fixed) > 1:
        between, poses = _check_fixed(arm_check, drifts_mm)
        findings = between | findings
        arm_check = arm_check.with_fixed(poses) if len(poses) > 1 else arm_check
    for name in cameras.keys() - findings.keys():
        findings[name] = _check_lens(name, observers, limits)
    # Fixed cameras that are in doubt would pass their doubt on to everything else.
    unsure = any(findings[name].cause in ("suspect", "lens", "board") for name in observers.fixed)
    arms = {} if unsure else arm_check.judge(findings)
    if len(observers.fixed) == 1:
        for name in drifts_mm:
            findings[name] = backgrounds.judge(findings[name], name, drifts_mm[name], calibration)
    elif not any(arm.verdict == "pass" and arm.moved_mm is not None for arm in arms.values()):
        together = backgrounds.moved_together({n: findings[n] for n in observers.fixed}, drifts_mm)
        findings |= together
        # A base only seems to have moved, to cameras that all did.
        arms = {n: arm for n, arm in arms.items() if not (together and arm.cause == "moved")}
    return Report.of({n: _with_caveat(n, findings[n], calibration, wrists) for n in cameras}, arms)


def _check_fixed(
    arm_check: ArmCheck, drifts_mm: Mapping[str, float]
) -> tuple[dict[str, Finding], dict[str, Array]]:
    """The fixed cameras' findings, and where they now are."""
    observers = arm_check.observers
    tracks = {name: observers.tracks[name] for name in observers.fixed}
    views, counts = _shared_views(without_delays(tracks, observers.lenses))
    findings = {
        n: messages.too_few(n, count, MIN_SHARED_VIEWS, True) for n, count in counts.items()
    }
    poses = dict(observers.fixed)
    tied = [group for group in groups(views) if len(group) > 1]
    for group in tied:
        fixed = FixedCheck(observers, {name: views[name] for name in group}, arm_check.limits)
        found = fixed.findings()
        moved = [name for name in group if found[name].cause == "moved"]
        suspects = [name for name in group if found[name].cause == "suspect"]
        if len(suspects) == 2 and (
            mover := arm_check.which_moved({n: fixed.poses([*moved, n]) for n in suspects})
            or backgrounds.which_moved(suspects, drifts_mm)
        ):
            found = fixed.findings(known=[mover])
            moved.append(mover)
        elif others := backgrounds.moved_instead(found, drifts_mm):
            placements = {"board": fixed.poses(moved), "backgrounds": fixed.poses(others)}
            if arm_check.which_moved(placements) != "board":
                found = fixed.findings(known=others)
                moved = [name for name in group if found[name].cause == "moved"]
        poses |= fixed.poses(moved)
        for name in group if group != tied[0] else ():
            if found[name].verdict == "pass":
                apart = messages.apart(group, tied[0])
                found[name] = found[name].judged("unknown", "too_few_views", apart)
        findings |= found
    return findings, poses


def _shared_views(tracks: Mapping[str, CornerTrack]) -> tuple[dict[str, Views], dict[str, int]]:
    """The views of the cameras that share enough of them, and every camera's count."""
    time_s = choose_instants(tracks, MOST_INSTANTS_A_CAMERA * len(tracks), min_cameras=2)
    views = views_at(tracks, time_s)
    counts = shared_counts(views, tracks)
    always_scarce = {name: count for name, count in counts.items() if count < MIN_SHARED_VIEWS}
    while scarce := [name for name in views if counts[name] < MIN_SHARED_VIEWS]:
        del views[min(scarce, key=counts.__getitem__)]
        counts |= shared_counts(views, views)
    return views, counts | always_scarce


def _check_lens(name: str, observers: Observers, limits: Limits) -> Finding:
    track = observers.tracks[name]
    if not len(track.time_s):
        return messages.too_few(name, 0, MIN_OWN_VIEWS, False)
    trial = try_lens(name, track, observers.lenses[name])
    finding = Finding(reprojection_px=trial.rms_px, views=trial.views)
    if trial.zoom:
        return messages.refocused(finding, name, trial.zoom)
    if limits.fails(name, trial.rms_px):
        return messages.poor_fit(finding, name, trial.rms_px, limits)
    # A board at rest is enough for a fixed camera that is checked through a moving wrist.
    through_wrist = name in observers.fixed and len(observers.tracks) > len(observers.fixed)
    if trial.views < MIN_OWN_VIEWS and not through_wrist:
        return messages.too_few(name, trial.views, MIN_OWN_VIEWS, False)
    return finding


def _unusable(name: str, camera: Camera, footage: CameraSweep | None) -> Finding | None:
    if footage is None:
        message = f"The sweep has no pictures from camera '{name}'. Include them."
        return Finding().judged("unknown", "too_few_views", message)
    if camera.replaced_by(footage.serial):
        message = (
            f"Camera '{name}' is now serial {footage.serial}, not {camera.serial}. Put it back, or "
        )
        return Finding().judged("fail", "replaced", message + messages.solve_again(name))
    if tuple(footage.size) != camera.size:
        now, then = ("x".join(map(str, size)) for size in (footage.size, camera.size))
        message = f"The resolution of camera '{name}' is {now}, not {then}. Set it back, or "
        return Finding().judged("fail", "resolution", message + messages.solve_again(name))
    return None


def _swapped(name: str, arrives: Mapping[str, str]) -> Finding:
    where = ", and ".join(f"'{old}' arrives as '{new}'" for old, new in arrives.items())
    message = f"Cameras are swapped: {where}. Swap their cables or their names back."
    if name not in arrives:
        return Finding(verdict="unknown", message=message)
    return Finding().judged("fail", "swapped", message)


def _with_caveat(
    name: str, finding: Finding, calibration: Calibration, wrists: Collection[str]
) -> Finding:
    """Qualify a pass that measured no motion. It is no pass if cameras lack poses to compare."""
    if finding.verdict != "pass" or finding.moved_mm is not None:
        return finding
    cameras = calibration.cameras
    posed = {n for n, camera in cameras.items() if camera.world_from_camera or camera.arm}
    if len(cameras) > 1 and not posed:
        message = "The calibration holds only lenses. Solve the cameras' poses, then check."
        return finding.judged("unknown", "no_pose", message)
    if len(posed) == 1 and cameras.keys() - {*posed, *wrists}:
        message = f"Only camera {messages.listed(posed)} has a pose. Solve the others', then check."
        return finding.judged("unknown", "no_pose", message)
    if cameras[name].arm:
        message = f"Camera '{name}' cannot be checked until the fixed cameras pass."
        return finding.changed(verdict="unknown", message=message)
    message = f"Only the lens of camera '{name}' was checked: nothing here shows if it moved."
    return finding.changed(message=message)
