"""Solves a running station, leading the operator through the sweep."""

import select
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from rich.live import Live

from rigd.cli.common import tell, terminal
from rigd.config.station import Station
from rigd.daemon import topics
from rigd.daemon.client import Client
from rigd.errors import RigdError, did_you_mean
from rigd.shift.surveys.geometry import Backdrops
from rigd.shift.surveys.observations import Observations
from rigd.timing.arms.models import ArmChoice
from rigd_calib.arms.shipped import load_model
from rigd_calib.board import Board
from rigd_calib.diagnose import LiveDiagnosis
from rigd_calib.draft import lens_holds
from rigd_calib.errors import PoorSweepError
from rigd_calib.model import IDENTITY, Arm, Calibration, Camera
from rigd_calib.progress import CameraProgress, SweepProgress, progress
from rigd_calib.report import Limits
from rigd_calib.solve import RigSetup, solve, solve_again
from rigd_calib.sweep import Sweep
from rigd_drivers.sim import events
from rigd_drivers.streams import CameraStream

FROM_THE_TAP = "tap"
LOOK_EVERY_S = 1.0
CAMERAS_WAIT_S = 20
LONGEST_S = 300
LONGEST_AGAIN_S = 100
AFTER_REFUSAL_S = 15


@dataclass(frozen=True)
class LiveSolve:
    station: Station
    board: Board
    setup: RigSetup
    limits: Limits
    stored: Calibration | None
    only: Sequence[str]  # Empty to solve everything.
    factory_lenses: bool

    def run(self) -> Calibration:
        """Solves as soon as the sweep allows, on Enter, or when time is up."""
        run_dir = self.station.site.run_dir
        if Client(run_dir).status()["state"] in ("recording", "checking"):
            raise RigdError("The station is recording or checking. Solve it when that has ended.")
        longest_s = LONGEST_AGAIN_S if self.only else LONGEST_S
        wanted = topics.JOINTS, topics.corners(str(self.board))
        tell(f"Show the cameras the board {self.board}. Enter ends the sweep early.")
        with (
            closing(topics.Subscriber(run_dir, self.station.devices, *wanted)) as subscriber,
            _display() as show,
            _simulated_operator(self.station) as act,
        ):
            seen, refusal, try_at_s = Observations(), None, 0.0
            setup: RigSetup | None = None
            diagnosis = LiveDiagnosis(self.board)
            started_s = time.monotonic()
            while True:
                time.sleep(LOOK_EVERY_S)
                for message in subscriber.receive():
                    seen.receive(message)
                elapsed_s = time.monotonic() - started_s
                if (sweep := self._sweep(seen, elapsed_s)) is None:
                    continue
                setup = setup or (
                    with_factory_lenses(self.setup, seen) if self.factory_lenses else self.setup
                )
                done = self._progress(sweep, setup)
                if (advice := diagnosis.advice(sweep)) and diagnosis.is_sure:
                    raise RigdError(advice)
                show(advice or (refusal if refusal and done.enough else done.hint), done)
                act("board_on_table" if done.on_table else "board_sweep")
                ended = _enter_pressed() or elapsed_s > longest_s
                if ended or (done.enough and elapsed_s >= try_at_s):
                    try:
                        return self._solve(sweep, setup)
                    except PoorSweepError as error:
                        if ended:
                            raise
                        refusal, try_at_s = str(error), elapsed_s + AFTER_REFUSAL_S

    def _solve(self, sweep: Sweep, setup: RigSetup) -> Calibration:
        if self.stored and self.only:
            stored = self.stored.changed(board=str(self.board))
            solved = solve_again(stored, sweep, self.only, self.limits)
        else:
            solved = solve(self.board, sweep, setup, self.limits)
        for name in self.only or solved.cameras:
            Backdrops(self.station, solved).keep(name, sweep)
        return solved

    def _sweep(self, seen: Observations, elapsed_s: float) -> Sweep | None:
        """The sweep so far, or None until every camera has described itself."""
        names = list(self.station.camera_streams)
        if self.stored and self.only:
            names = [name for name in names if name in self._needed(self.stored)]
        sweep = seen.sweep(names)
        if silent := [name for name in names if name not in sweep.cameras]:
            if elapsed_s > CAMERAS_WAIT_S:
                raise RigdError(f"Camera '{silent[0]}' gives no pictures. See `rigd status`.")
            return None
        return sweep

    def _needed(self, stored: Calibration) -> list[str]:
        """The cameras to sweep. Wrists are left out if another fixed camera can place the rest."""
        fixed = stored.fixed_cameras.keys()
        if set(self.only) < fixed:
            return list(fixed)
        by_arm = not fixed.isdisjoint(self.only)
        return [
            n for n, c in stored.cameras.items() if not c.arm or by_arm or {n, c.arm} & {*self.only}
        ]

    def _progress(self, sweep: Sweep, setup: RigSetup) -> SweepProgress:
        """The sweep's progress. With --only, a lens is asked for only if the old one fails."""
        new = [name for name in sweep.cameras if not self.only and name not in setup.kept_lenses]
        holding = self._holding(setup)
        done = progress(self.board, sweep, setup.wrists, new, holding)
        if self.stored and self.only and done.enough:
            cameras = {n: self.stored.cameras[n] for n in self.only if n in sweep.cameras}
            new = [
                name
                for name, camera in cameras.items()
                if not lens_holds(name, camera, sweep.cameras[name], self.board, self.limits)
            ]
            return progress(self.board, sweep, setup.wrists, new, holding)
        return done

    def _holding(self, setup: RigSetup) -> dict[str, Arm]:
        """The arms that the solve goes through, and that have no wrist camera."""
        if not (self.stored and self.only):
            return {
                name: Arm(world_from_base=IDENTITY, kinematics=kinematics)
                for name, kinematics in setup.arms.items()
                if name not in setup.wrists.values()
            }
        arms, carriers = self.stored.arms, {camera.arm for camera in self.stored.cameras.values()}
        names, kept = [n for n in arms if n in self.only], [n for n in arms if n not in self.only]
        fixed = self.stored.fixed_cameras.keys()
        if fixed and fixed <= set(self.only) and carriers.isdisjoint(kept):
            names += kept[:1]  # No fixed camera is left to place them against.
        return {name: arms[name] for name in names if name not in carriers}


def with_factory_lenses(setup: RigSetup, seen: Observations) -> RigSetup:
    lenses = dict(setup.lenses)
    for name, stream in seen.streams.items():
        if not isinstance(stream, CameraStream) or name in lenses:
            continue
        if stream.intrinsics:
            lenses[name] = Camera(size=(stream.width, stream.height), **dict(stream.intrinsics))
        else:
            tell(f"Camera '{name}' reports no factory lens, so its lens is solved.")
    return replace(setup, lenses=lenses)


def station_setup(station: Station, current: Calibration | None, models: Sequence[str]) -> RigSetup:
    """The station's wrists, and the arms to solve: those that the ARM=MODEL texts name, those
    that were solved before, and those with a `model` that carry a camera.

    Any other arm would have to hold the board, so it is solved only when that is asked for.
    """
    if not station.camera_streams:
        raise RigdError(f"{station.file} has no camera to solve. Add one.")
    wrists = {name: camera.arm for name, camera in station.camera_streams.items() if camera.arm}
    chosen: dict[str, ArmChoice] = dict(current.arms) if current else {}
    for name, kinematics in station.named_models().items():
        if kinematics and (name in chosen or name in wrists.values()):
            chosen[name] = kinematics
    chosen |= dict(map(_arm_model, models))
    arms = {
        name: choice.kinematics if isinstance(choice, Arm) else choice
        for name, choice in chosen.items()
        if choice is not None
    }
    # The tap's arms are not known until they are published.
    own = {getattr(table, "arm", None) or name for name, table in station.arms.items()}
    for name in () if "tap" in station.devices else chosen.keys() - own:
        if current is None or name not in current.arms:
            raise RigdError(f"The station has no arm '{name}'. {did_you_mean(name, own)}")
        arms.pop(name, None)
    for camera, arm in wrists.items():
        if arm not in arms:
            tell(f"Camera '{camera}' gets only a lens. For its pose, add --arm {arm}=MODEL.")
    return RigSetup(wrists=wrists, arms=arms)


def _arm_model(text: str) -> tuple[str, ArmChoice]:
    name, _, model = text.partition("=")
    if not name or not model:
        raise RigdError(f"--arm takes ARM=MODEL, such as main=so101, not '{text}'.")
    return name, Arm(world_from_base=IDENTITY) if model == FROM_THE_TAP else load_model(model)


def _enter_pressed() -> bool:
    is_ready = sys.stdin.isatty() and select.select([sys.stdin], [], [], 0)[0]
    return bool(is_ready and sys.stdin.readline())


@contextmanager
def _simulated_operator(station: Station) -> Iterator[Callable[[events.Kind], None]]:
    doing: events.Kind = "work"

    def act(activity: events.Kind) -> None:
        nonlocal doing
        if station.is_simulated and activity != doing:
            doing = activity
            events.append(station.site.run_dir, activity)

    try:
        yield act
    finally:
        act("work")


@contextmanager
def _display() -> Iterator[Callable[[str, SweepProgress], None]]:
    """Show each camera's coverage on a terminal, and elsewhere each hint once."""
    console, said = terminal(stderr=True), set[str]()

    def show(hint: str, done: SweepProgress) -> None:
        if console.is_terminal:
            live.update(f"{coverage_text(done.cameras)}\n{done.fraction:.0%}  {hint}", refresh=True)
        elif hint not in said:
            said.add(hint)
            tell(hint)

    with Live(console=console, transient=True, auto_refresh=False) as live:
        yield show


def coverage_text(cameras: Mapping[str, CameraProgress]) -> str:
    columns = [
        [
            name,
            *("".join("██" if seen else "· " for seen in row) for row in camera.cells),
            f"{camera.views} views",
        ]
        for name, camera in cameras.items()
    ]
    width = max(len(line) for column in columns for line in column) + 3
    return "\n".join(
        "".join(cell.ljust(width) for cell in row) for row in zip(*columns, strict=True)
    )
