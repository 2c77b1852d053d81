"""The demo's steps. Faults go to the simulated devices, and verdicts come from the daemon."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rigd.config.station import Station
from rigd.daemon.client import Client, statuses, wait_for_check, wait_for_verdict
from rigd.daemon.requests import StatusRequest
from rigd.episode.meta import FailureClass
from rigd.errors import RefusedError
from rigd.gates.recording import Outcome
from rigd.shift.status_types import JudgedTake, Status
from rigd.store.reading import open_episode
from rigd_drivers.replay.playlist import episode_times
from rigd_drivers.sim import events

TAKE_S = 10
SHORT_TAKE_S = 6
SLIP_MS = 18
SLIP_FRAMES = 3
DROPS_PERCENT = 5
NUDGE_MM = 4
SEAM_CLEARANCE_S = 0.5
LONGEST_REPLAYED_TAKE_S = 20
READY_PATIENCE_S = 30


class DemoScript:
    """Records takes, with and without faults, and notes each result that is not as it should be."""

    def __init__(self, station: Station, client: Client, tell: Callable[[str], None]) -> None:
        self.failures: list[str] = []
        self._station = station
        self._client = client
        self._tell = tell
        self._step_count = 0

    def simulated(self) -> None:
        self._begin_shift()
        self._begin_step("A clean take.")
        self._expect_saved(self._take("put the block in the bowl", TAKE_S), "success")

        self._begin_step(f"The wrist camera slips by {SLIP_MS} ms. Its stamps show nothing.")
        with self._fault("skew", "wrist", SLIP_MS):
            self._expect_refused(self._take("put the block in the bowl", TAKE_S), "skew", "wrist")

        self._begin_step(f"The front camera drops {DROPS_PERCENT}% of its frames.")
        with self._fault("drops", "front", DROPS_PERCENT):
            take = self._take("put the block in the bowl", SHORT_TAKE_S)
            self._expect_refused(take, "dropped_frames", "front")

        self._begin_step("The operator fails at the task, and the recording is clean.")
        take = self._take("stack the blocks", TAKE_S, "task_failure")
        self._expect_saved(take, "failure")

        self._begin_step(
            f"Someone nudges the top camera by {NUDGE_MM} mm. The board sweep is repeated."
        )
        with self._fault("nudge", "top", NUDGE_MM):
            status = self._check({"command": "check", "part": "geometry"})
        results = status["check"]["results"] if status["check"] else []
        moved = [
            result["subject"] for result in results if result["figures"].get("cause") == "moved"
        ]
        self._expect(moved == ["top"] and status["state"] == "blocked", "name top, and block")
        self._tell(f"   The station is {status['state']}.")
        self._client.send({"command": "end_shift"})

    def replayed(self, dataset: Path) -> None:
        self._begin_shift()
        self._begin_step("A take of the recording as it is.")
        self._expect_saved(
            self._take("replayed", self._wait_for_unbroken_stretch(dataset)), "success"
        )

        camera, settings = next(iter(self._station.cameras.items()))
        slip_ms = SLIP_FRAMES * 1000 / settings.fps
        self._begin_step(f"Camera {camera} slips by {SLIP_FRAMES} frames, {slip_ms:.0f} ms.")
        length_s = self._wait_for_unbroken_stretch(dataset)
        with self._fault("skew", camera, slip_ms):
            self._expect_refused(self._take("replayed", length_s), "skew", camera)
        self._client.send({"command": "end_shift"})

    def _begin_shift(self) -> None:
        self._begin_step("The shift begins with its check.")
        check = self._check({"command": "start_shift", "operator": "demo"})["check"]
        if not check or check["verdict"] != "pass":
            raise RefusedError("The shift check did not pass, so the demo cannot go on.")

    def _check(self, request: StatusRequest) -> Status:
        begun = self._client.send(request)
        return wait_for_check(self._client, begun, lambda line: self._tell(f"   {line}"))

    def _take(
        self, task: str, length_s: float, failure_class: FailureClass | None = None
    ) -> JudgedTake:
        deadline_s = time.monotonic() + READY_PATIENCE_S
        next(
            s
            for s in statuses(self._client)
            if s["state"] == "ready" or time.monotonic() > deadline_s
        )
        take_id = self._client.send({"command": "start", "task": task})["id"]
        self._tell(f"   Recording {length_s:.0f} s...")
        time.sleep(length_s)
        outcome: Outcome = "failure" if failure_class else "success"
        self._client.send({"command": "stop", "outcome": outcome, "failure_class": failure_class})
        return wait_for_verdict(self._client, take_id)

    def _wait_for_unbroken_stretch(self, dataset: Path) -> float:
        """Sleep until there is a stretch with no seam, and return its length."""
        for playing in episode_times(dataset, self._station.site.run_dir):
            now_s = time.monotonic()
            start_s = max(now_s, playing.start_ns / 1e9 + SEAM_CLEARANCE_S)
            length_s = playing.stop_ns / 1e9 - SEAM_CLEARANCE_S - start_s
            if length_s >= LONGEST_REPLAYED_TAKE_S or (start_s > now_s and length_s > 0):
                time.sleep(start_s - now_s)
                return min(length_s, LONGEST_REPLAYED_TAKE_S)
            if start_s > now_s + 60:
                break
        raise RefusedError("The dataset's episodes are too short to record a take in one.")

    @contextmanager
    def _fault(self, kind: events.Fault, device: str, amount: float) -> Iterator[None]:
        events.append(self._station.site.run_dir, kind, device, amount)
        yield
        events.append(self._station.site.run_dir, "clear", device)

    def _expect_saved(self, take: JudgedTake, outcome: str) -> None:
        with open_episode(take["path"]) as episode:
            stored = episode.meta["outcome"]
            skews = [
                f"{gate['stream']} {gate['value']:+.1f} ms"
                for gate in episode.verdict["gates"]
                if gate["name"] == "skew" and gate["value"] is not None
            ]
        skew = f" Skew: {', '.join(skews)}." if skews else ""
        self._tell(
            f"   SAVED, as a {stored}.{skew}" if take["saved"] else f"   REFUSED. {take['reason']}"
        )
        self._expect(take["saved"] and stored == outcome, f"save a {outcome}")

    def _expect_refused(self, take: JudgedTake, gate: str, stream: str) -> None:
        self._tell("   SAVED." if take["saved"] else f"   REFUSED. {take['reason']}")
        self._expect(
            (take["gate"], take["stream"]) == (gate, stream), f"refuse {stream} for {gate}"
        )

    def _expect(self, is_so: bool, what: str) -> None:
        if not is_so:
            self.failures.append(f"In step {self._step_count} rigd should {what}, and did not.")

    def _begin_step(self, text: str) -> None:
        self._step_count += 1
        self._tell(f"\n{self._step_count}. {text}")
