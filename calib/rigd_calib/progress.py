"""How far a running sweep has come, and what the operator should do next."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from rigd_calib import Array
from rigd_calib.arms.sightings import distinct_flanges, how_to_show
from rigd_calib.board import Board
from rigd_calib.geometry import inverse, second_axis_turn_deg
from rigd_calib.model import Arm
from rigd_calib.optics.intrinsics import GRID, covered_cells, tilt_range_deg
from rigd_calib.optics.seed import groups, rough_poses
from rigd_calib.optics.tracks import RESTING_PX, CornerTrack, mean_length
from rigd_calib.optics.views import Views, choose_instants, distinct_views, shared_counts, views_at
from rigd_calib.sweep import Sweep

MOST_VIEWS = 60
SHARED_VIEWS = 25
HELD_POSES = 20
REST_S = 0.5
# Part of a picture may be out of reach, so less is asked of a sweep as it goes on.
EASING_S, EASED = (25, 55), 0.45
REGIONS = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


@dataclass(frozen=True)
class _Goal:
    views: int
    coverage: float
    tilt_deg: float
    wrist_turn_deg: float


_CHECK = _Goal(views=15, coverage=0.15, tilt_deg=15, wrist_turn_deg=5)
_SOLVE = _Goal(views=40, coverage=0.65, tilt_deg=40, wrist_turn_deg=6)

_Task = tuple[float, str]  # The share that is done, and how to do the rest.


class CameraProgress(BaseModel):
    views: int  # Of different poses.
    coverage: float
    cells: list[list[bool]]  # The picture's grid, by rows: where the board has been.


class SweepProgress(BaseModel):
    enough: bool
    on_table: bool  # The fixed cameras are done, and the board should now lie still.
    fraction: float
    hint: str
    cameras: dict[str, CameraProgress]


def progress(
    board: Board,
    sweep: Sweep,
    wrists: Mapping[str, str] | None = None,
    solving: Collection[str] = (),
    holding: Mapping[str, Arm] | None = None,
) -> SweepProgress:
    """The sweep's progress, and the next hint.

    `wrists` gives each wrist camera's arm. The cameras in `solving` need more than a check.
    The arms in `holding` must each show the board in their gripper.
    """
    goals = {name: _SOLVE if name in solving else _CHECK for name in sweep.cameras}
    wrists = wrists or {}
    tracks = {name: CornerTrack.of(board, footage) for name, footage in sweep.cameras.items()}
    fixed = {name: track for name, track in tracks.items() if name not in wrists}
    own = {name: distinct_views(track, MOST_VIEWS) for name, track in tracks.items()}
    tasks = list(_holding_tasks(holding or {}, sweep, fixed, _SOLVE if solving else _CHECK))
    tasks += _shared_view_tasks(fixed) if len(fixed) > 1 else []
    for name in fixed:
        # To be checked, a lone fixed camera only has to see the board that an arm shows it.
        if name in solving or len(fixed) > 1 or (len(tracks) == 1 and not holding):
            tasks += _own_tasks(name, tracks[name], own[name], goals[name])
    waved = all(done >= 1 for done, _ in tasks)
    for name in (name for name in tracks if name in wrists):
        tasks += _wrist_tasks(name, tracks[name], fixed, goals[name])
        tasks += _own_tasks(name, tracks[name], own[name], _SOLVE) if name in solving else []
    hint = next((hint for done, hint in tasks if done < 1), None)
    return SweepProgress(
        enough=hint is None,
        on_table=waved and len(fixed) < len(tracks),
        fraction=float(np.mean([min(done, 1) for done, _ in tasks] or [1])),
        hint=hint or "That is enough.",
        cameras={name: _camera(track, own[name]) for name, track in tracks.items()},
    )


def _camera(track: CornerTrack, views: Views) -> CameraProgress:
    cells = covered_cells(track)
    return CameraProgress(views=len(views), coverage=cells.mean(), cells=cells.tolist())


def _shared_view_tasks(tracks: Mapping[str, CornerTrack]) -> Iterator[_Task]:
    views = views_at(tracks, choose_instants(tracks, MOST_VIEWS * len(tracks), min_cameras=2))
    for name, count in shared_counts(views, tracks).items():
        hint = f"Move the board slowly about where '{name}' and another fixed camera both see it."
        yield count / SHARED_VIEWS, hint
    if len(tied := groups(views)) > 1:
        first, second = (" or ".join(f"'{name}'" for name in group) for group in tied[:2])
        yield 0, f"Hold the board where {first} sees it together with {second}."


def _holding_tasks(
    arms: Mapping[str, Arm], sweep: Sweep, fixed: Mapping[str, CornerTrack], goal: _Goal
) -> Iterator[_Task]:
    """The tasks of arms that hold the board. Only their own poses count, not a hand's."""
    time_s = np.unique(np.concatenate([[], *(track.time_s for track in fixed.values())]))
    for name, arm in arms.items():
        track, which = sweep.track_of(name, arm), f"Arm '{name}': " if len(arms) > 1 else ""
        flanges = distinct_flanges(arm, track, time_s) if track and len(time_s) else np.empty(0)
        turn_deg = second_axis_turn_deg(flanges) if len(flanges) > 2 else 0
        yield len(flanges) / HELD_POSES, which + how_to_show(None)
        yield turn_deg / goal.wrist_turn_deg, f"{which}Tilt and roll the gripper with the board."


def _own_tasks(name: str, track: CornerTrack, views: Views, goal: _Goal) -> list[_Task]:
    cells = covered_cells(track)
    tilt_deg = tilt_range_deg(rough_poses(track, views)) if views else 0
    region = _least_covered(cells) if views else "middle"
    asked = float(np.interp(np.ptp(track.time_s) if views else 0, EASING_S, (1, EASED)))
    covered, tilted = cells.mean() / (asked * goal.coverage), tilt_deg / (asked * goal.tilt_deg)
    return [
        (covered, f"Bring the board to the {region} of the picture of '{name}'."),
        (tilted, f"Tilt the board before '{name}': left, right, up and down."),
        (len(views) / goal.views, f"Show '{name}' the board nearer and farther."),
    ]


def _wrist_tasks(
    name: str, track: CornerTrack, fixed: Mapping[str, CornerTrack], goal: _Goal
) -> list[_Task]:
    """A wrist camera's tasks. Only views in which it moved and the board did not count."""
    if fixed:
        track = track.rows(np.any([_resting(f, track.time_s) for f in fixed.values()], axis=0))
    views = distinct_views(track, MOST_VIEWS)
    turn_deg = second_axis_turn_deg(inverse(rough_poses(track, views))) if len(views) > 2 else 0
    return [
        (len(views) / goal.views, how_to_show(name)),
        (turn_deg / goal.wrist_turn_deg, f"Tilt and roll camera '{name}' over the board."),
    ]


def _resting(track: CornerTrack, time_s: Array) -> Array:
    now, before = track.at(time_s), track.at(time_s - REST_S)
    still = mean_length(now.pixels - before.pixels) < 2 * RESTING_PX
    return np.asarray(still & np.isfinite(now.error_px + before.error_px))


def _least_covered(cells: Array) -> str:
    rows, columns = (np.array_split(np.arange(count), 3) for count in GRID)
    shares = {
        REGIONS[i][j]: cells[np.ix_(row, column)].mean()
        for i, row in enumerate(rows)
        for j, column in enumerate(columns)
    }
    return min(shares, key=shares.__getitem__)
