"""The daemon's main process. It owns the state machine, and nothing slow."""

import asyncio
import contextlib
import json
import logging
import os
import signal
from contextlib import AbstractContextManager

import zmq
from pydantic import ValidationError

from rigd.config.station import Station
from rigd.daemon import host
from rigd.daemon.background_writer import BackgroundWriter
from rigd.daemon.child import (
    FROZEN_STATION,
    ORDERS,
    REPORTS,
    FrozenStation,
    SignedReport,
    new_socket,
    receive_arrived,
)
from rigd.daemon.children import ChildProcesses
from rigd.daemon.control import ControlServer
from rigd.daemon.disk_watch import CardPoller, DiskWatch, LabelPoller
from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.daemon.logs import log_to_stderr, one_line
from rigd.daemon.orders import Orders, SurveyOrder
from rigd.daemon.pedals import Pedals
from rigd.daemon.requests import Reply, Request, carry_out
from rigd.daemon.run_dir import CONTROL, Sockets, make_run_dir
from rigd.daemon.speaker import Speaker
from rigd.daemon.systemd import SleepInhibitor, SystemdNotifier
from rigd.episode.durable import write_whole
from rigd.episode.ids import day_of
from rigd.errors import RigdError
from rigd.shift.health import FINALIZER, MONITOR, SURVEYOR
from rigd.shift.latency_step import LatencyStep
from rigd.shift.machine import StateMachine
from rigd.shift.reports import SECOND_NS
from rigd.shift.shift_log import entries_to_resume
from rigd.shift.steps import SurveyStep, ViewStep
from rigd.store.store import Store

log = logging.getLogger(__name__)

TICK_S = 0.05
STOP_PATIENCE_S = 15


def run(station: Station, alongside: AbstractContextManager[None] | None = None) -> None:
    """Run the daemon until SIGTERM or SIGINT. `alongside` is entered once the store is locked."""
    if not station.required_streams:
        raise RigdError(
            f"{station.file} has no camera, arm or tap stream. Add one, or `rigd init`."
        )
    log_to_stderr("rigd")
    os.umask(0o007)
    with host.claim_store(station), alongside or contextlib.nullcontext():
        asyncio.run(Supervisor(station).run())


class Supervisor:
    """Hands the state machine its inputs 20 times a second, and carries out what it decides."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._run_dir = run_dir = station.site.run_dir
        self._store = store = Store(station.store_root)
        with host.using_store(station):
            past = entries_to_resume(sorted(store.shifts.glob("*.jsonl")))
        self._jobs = jobs = GuardedJobs()
        self._writer = BackgroundWriter(store, jobs)
        self._machine = StateMachine(
            station, self._writer, past, host.software(station), host.now()
        )
        self._machine.recover(store.unfinished(), store.latest_id(self._machine.now.wall))
        self._disk = DiskWatch(store, jobs)
        self._card_poller = CardPoller(station, jobs)
        self._label_poller = LabelPoller(store, jobs)
        self._notifier = SystemdNotifier()
        self._sleep_inhibitor = SleepInhibitor()
        self._children = ChildProcesses(run_dir)
        self._pedals = Pedals(station.pedals, jobs)
        self._speaker = Speaker(run_dir, jobs) if station.recording.sound else None
        self._orders = new_socket(zmq.PUB)
        self._reports = new_socket(zmq.PULL)
        self._sockets = Sockets(run_dir)
        counters = self._machine.health.counters
        self._control = ControlServer(self._carry_out, lambda: counters.update(["bad_requests"]))
        self._sent_orders = (0, Orders())
        self._announced = 0

    async def run(self) -> None:
        machine, stopping = self._machine, asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await self._fill_run_dir()
        log.info("Station %s records into %s.", one_line(self._station.name), self._store.root)
        try:
            while not stopping.is_set():
                with contextlib.suppress(RigdError):  # The disk watch says what is wrong.
                    await self._fill_run_dir()
                await self._tick()
                self._notifier.progress(machine.state, machine.reasons, machine.now.station_ns)
                self._sleep_inhibitor.keep(machine.shifts.log.shift is not None)
            self._notifier.stopping()
            machine.shut_down()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(STOP_PATIENCE_S):
                    while machine.takes.in_phase("closing", "filing"):
                        await self._tick()
        finally:
            self._control.close()
            self._children.end_all()
            self._writer.close()
            self._sleep_inhibitor.keep(False)
        log.info("Stopped.")

    async def _fill_run_dir(self) -> None:
        """Make the run folder's files and sockets: all at the start, and later any deleted one."""
        station, sockets, frozen = self._station, self._sockets, self._run_dir / FROZEN_STATION
        with host.using_store(station):
            if not frozen.exists():
                make_run_dir(self._run_dir)
                table = station.model_dump(mode="json", exclude_unset=True)
                copy = FrozenStation(file=str(station.file), table=table)
                write_whole(frozen, json.dumps(copy).encode())
        try:
            for name, socket in ((ORDERS, self._orders), (REPORTS, self._reports)):
                if sockets.is_gone(name):
                    socket.bind(sockets.endpoint(name))
            if sockets.is_gone(CONTROL):
                await self._control.listen(sockets.path(CONTROL))
        except (zmq.ZMQError, OSError) as error:
            raise RigdError(
                f"Cannot make a socket in {self._run_dir}: {error.strerror}. "
                "Keep the store on a Linux file system, such as ext4."
            ) from error

    async def _tick(self) -> None:
        machine, health = self._machine, self._machine.health
        earlier_ns = machine.now.station_ns
        self._gather_inputs()
        # Time in which the supervisor itself stood still is not its children's silence.
        elapsed_s = max(TICK_S, min((machine.now.station_ns - earlier_ns) / SECOND_NS, 4 * TICK_S))
        for name, cause in self._children.keep_running(self._modules(), elapsed_s).items():
            health.process_died(name, cause)
            machine.update(machine.now)
        self._disk.tick(take.span.id if (take := machine.takes.current) else None, elapsed_s)
        health.cores = len(os.sched_getaffinity(0))
        health.pids = {"rigd": os.getpid()} | self._children.pids
        self._pedals.apply(machine)
        self._send_outputs()
        await asyncio.sleep(TICK_S)

    def _carry_out(self, request: Request) -> Reply:
        if request["command"] == "status":
            return carry_out(request, self._machine)
        if self._machine.takes.current is None:
            self._disk.refresh()
        self._gather_inputs()
        try:
            return carry_out(request, self._machine)
        finally:
            self._send_outputs()

    def _gather_inputs(self) -> None:
        machine, health = self._machine, self._machine.health
        now = host.now()
        for message, *_ in receive_arrived(self._reports):
            self._receive_report(message)
        disk = self._disk.report
        is_current = machine.takes.current and machine.takes.current.span.id == disk.take_id
        sizes = disk.journal_bytes if is_current else {}
        health.free_bytes, health.journal_bytes = disk.free_bytes, sum(sizes.values())
        pictureless = self._station.devices.keys() - self._station.cameras.keys()
        health.rows_bytes = sum(sizes.get(name, 0) for name in pictureless)
        machine.consents.recalls, machine.consents.problem = disk.recalls, disk.recalls_problem
        health.store_problem, health.write_problem = disk.problem, self._writer.problem
        machine.shifts.validity.calibration = disk.calibration
        health.supervisor_problems = [
            *self._writer.log_problems,
            *self._jobs.problems,
            *self._children.problems,
            *filter(None, [self._speaker.problem if self._speaker else None]),
        ]
        if cards := self._card_poller.latest:
            machine.tasks.receive(*cards)
        self._label_poller.days = {day_of(take.span.id) for take in machine.takes.recent}
        machine.takes.follow_labels(self._label_poller.latest)
        machine.update(now)

    def _receive_report(self, message: bytes) -> None:
        """Pass a child's report on to the state machine.

        One that cannot be read is no heartbeat, so its sender will be started again.
        """
        health = self._machine.health
        try:
            signed = SignedReport.model_validate_json(message)
        except ValidationError as error:
            if not health.counters["bad_reports"]:
                log.error("A process sent a bad report: %s", one_line(str(error)))
            health.counters["bad_reports"] += 1
            return
        if self._children.note_report(signed.name, signed.pid):
            health.receive(signed.name, signed.report)

    def _send_outputs(self) -> None:
        orders, now_ns = orders_of(self._machine), self._machine.now.station_ns
        orders.to_file = tuple(key for key in orders.to_file if not self._writer.is_writing(key))
        sent_ns, sent = self._sent_orders
        if orders != sent or now_ns - sent_ns > SECOND_NS // 5:
            self._orders.send(orders.model_dump_json().encode())
            self._sent_orders = (now_ns, orders)
        self._writer.flush()
        unheard = [a for a in self._machine.announcer.recent if a["number"] > self._announced]
        for announcement in unheard:
            self._announced = announcement["number"]
            episode = f"{announcement['episode']}: " if announcement["episode"] else ""
            log.info("%s%s", episode, one_line(announcement["text"]))
            if self._speaker:
                self._speaker.play(announcement["kind"])

    def _modules(self) -> dict[str, str]:
        modules = dict.fromkeys(self._station.devices, "rigd.daemon.worker")
        modules |= {MONITOR: "rigd.daemon.monitor", FINALIZER: "rigd.daemon.finalizer"}
        if self._machine.shifts.is_checking:
            modules[SURVEYOR] = "rigd.daemon.surveyor"
        if (check := self._machine.shifts.latest_check) and isinstance(check.step, LatencyStep):
            modules |= dict.fromkeys(check.step.learners.values(), "rigd.daemon.learner")
        return modules


def orders_of(machine: StateMachine) -> Orders:
    """The orders that follow from the state machine's state."""
    takes, validity, check = machine.takes, machine.shifts.validity, machine.shifts.latest_check
    latencies = {name: validity.latency(name) for name in machine.station.camera_streams}
    orders = Orders(
        takes=tuple(take.span for take in takes.in_phase("recording", "closing")),
        task_gates=machine.tasks.gates,
        to_file=tuple(
            take.span.id
            for take in takes.in_phase("filing")
            if take.retry_ns <= machine.now.station_ns
        ),
        latencies_ms={name: latency.latency_ms for name, latency in latencies.items()},
        learned=validity.learned(),
        followed_arms={name: latency.followed_arms for name, latency in latencies.items()},
        references=validity.references(),
        late_incidents=tuple(machine.shifts.late_moves()),
        between_shifts=machine.state == "idle",
    )
    if check and (step := check.step):
        orders.activity = step.prompt.activity
        match step:
            case LatencyStep():
                orders.measuring_since_ns, orders.to_learn = check.since_ns, step.orders
                # What was learned before may no longer hold.
                orders.learned = {c: v for c, v in orders.learned.items() if c not in step.subjects}
            case ViewStep():
                orders.new_reference = step.reference
                orders.references |= dict.fromkeys(step.subjects, step.reference)
            case SurveyStep():
                orders.survey = SurveyOrder(
                    part=step.part, subjects=tuple(step.subjects), since_ns=check.since_ns
                )
    return orders
