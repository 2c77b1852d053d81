"""The station's health, from the latest report of each process."""

from collections import Counter

from rigd.config.station import Station
from rigd.gates.rules import Rules
from rigd.shift.reports import (
    SECOND_NS,
    DeviceReport,
    FinalizerReport,
    LearnerReport,
    MonitorReport,
    ProcessReport,
    StreamReport,
    SurveyReport,
    ViewReport,
)
from rigd_drivers.streams import Stream

MONITOR = "rigd-monitor"
FINALIZER = "rigd-finalizer"
SURVEYOR = "rigd-surveyor"
LEARNER = "rigd-learner-"  # Each has a number after this.

SILENT_NS = 3 * SECOND_NS
SURE_GAP_NS = SECOND_NS  # Longer than a report is old.
GB = 1e9
OTHER_PROCESSES_CORES = 0.2  # The daemon's monitor, finalizer and supervisor.
BUSY_SHARE = 0.8  # Of the cores. Beyond it, frames may be dropped.


class Health:
    def __init__(self, station: Station) -> None:
        self.devices: dict[str, DeviceReport] = {}
        self.monitor: MonitorReport | None = None
        self.finalizer: FinalizerReport | None = None
        self.died_filing: str | None = None  # The take that the finalizer has just died over.
        self.survey: SurveyReport | None = None
        self.learners: dict[str, LearnerReport] = {}
        self.learner_deaths = 0
        self.streams: dict[str, StreamReport] = {}  # The last known, also of lost devices.
        self.cores = 1
        self.free_bytes = 0
        self.journal_bytes = 0  # Of the take in progress.
        self.rows_bytes = 0  # Its joints' and signals' part of that.
        self.store_problem: str | None = None
        self.write_problem: str | None = None  # What keeps a take's description from the disk.
        self.supervisor_problems: list[str] = []  # The supervisor's, which block nothing.
        self.pids: dict[str, int] = {}
        self.counters: Counter[str] = Counter()  # The supervisor's own.
        self.pedal_problems: dict[str, str] = {}
        self._station = station

    def receive(self, sender: str, report: ProcessReport) -> None:
        match report:
            case DeviceReport():
                self.devices[sender] = report
                self.streams |= report.streams
            case MonitorReport():
                self.monitor = report
            case FinalizerReport():
                self.finalizer = report
            case SurveyReport():
                self.survey = report
            case LearnerReport():
                self.learners[sender] = report

    def process_died(self, sender: str, cause: str) -> None:
        """Drop what a dead process had reported, until its successor reports."""
        if sender == MONITOR:
            self.monitor = None
        elif sender.startswith(LEARNER):
            self.learners.pop(sender, None)
            self.learner_deaths += 1
        elif sender == FINALIZER and self.finalizer and self.finalizer.filing:
            self.died_filing, self.finalizer.filing = self.finalizer.filing, None
        elif sender in self._station.devices:
            earlier = self.devices.get(sender, DeviceReport())
            driver = self._station.drivers.get(sender)
            if driver and not driver.is_built_in:
                cause += f" It runs the {driver}."
            self.devices[sender] = DeviceReport(problem=earlier.problem or cause)
            # Its successor reports before it has opened the device.
            for name, stream in earlier.streams.items():
                self.streams[name] = stream.model_copy(update={"latest_ns": None})

    @property
    def descriptions(self) -> dict[str, Stream]:
        return {name: stream.description for name, stream in self.streams.items()}

    @property
    def views(self) -> dict[str, ViewReport]:
        """Each watched camera's: from its worker if it is fixed, and else from the monitor."""
        fixed = {name: stream.view for name, stream in self.streams.items() if stream.view}
        return fixed | (self.monitor.views if self.monitor else {})

    @property
    def cpu_problem(self) -> str | None:
        """A warning if the computer cannot keep up with the devices. See docs/cost.md."""
        fix = "Lower a camera's size or rate, or choose a lighter encoder."
        needed = sum(report.cores for report in self.devices.values()) + OTHER_PROCESSES_CORES
        if needed > BUSY_SHARE * self.cores:
            load = f"{needed:.1f} of {self.cores} cores"
            return f"A take needs about {load}, so it may drop frames. {fix}"
        for name, report in self.devices.items():
            if (cores := report.cores) > 1:
                return f"{name} needs {cores:.1f} cores, and a device can use only one. {fix}"
        return None

    def is_flowing(self, stream: str, now_ns: int) -> bool:
        latest_ns = self.streams[stream].latest_ns if stream in self.streams else None
        return latest_ns is not None and now_ns - latest_ns < SILENT_NS

    def losses(self, rules: Rules, now_ns: int) -> list[str]:
        """Sentences on what is sure to spoil the take in progress.

        Silence is not among them, since a stalled worker may still have the rows.
        """
        failing = [
            f"{name}: {report.problem}"
            for name, report in self.devices.items()
            if report.problem and self._has_gap(report, rules, now_ns)
        ]
        return failing if self.monitor else [*failing, "The skew monitor is being started again."]

    def capture_problems(self, now_ns: int) -> list[str]:
        """Why a take that began now would lack something, in sentences."""
        problems = [self._device_problem(name, now_ns) for name in self._station.devices]
        if self.monitor is None:
            problems.append("The skew monitor is starting. Wait a few seconds.")
        return [problem for problem in problems if problem]

    def problems(self, now_ns: int) -> list[str]:
        """What keeps a take from starting, whatever the shift check says."""
        problems = self.capture_problems(now_ns)
        if disk := self.store_problem or self.write_problem:
            problems.append(disk)
        needed_gb = self._station.recording.min_free_gb
        if self.free_bytes < needed_gb * GB:
            problems.append(
                f"The disk has {self.free_bytes / GB:.1f} GB free, and a take needs {needed_gb:g}. "
                f"Free some space in {self._station.store_root}, or lower recording.min_free_gb."
            )
        if self._station.check.require_ptp and not (self.finalizer and self.finalizer.ptp_locked):
            problems.append("The clock has no PTP lock. `rigd doctor` says what is missing.")
        return problems

    def warnings(self) -> list[str]:
        streams = [
            f"{name}: {warning}"
            for name, stream in self.streams.items()
            for warning in stream.description.warnings
        ]
        pedals = [f"Pedal {name}: {problem}" for name, problem in self.pedal_problems.items()]
        troubles = [f"{name}: {text}" for name, r in self.devices.items() for text in r.troubles]
        disk_problem = self.store_problem or self.write_problem
        others = self.finalizer.troubles if self.finalizer else ()
        own = filter(None, [self.cpu_problem, disk_problem, *self.supervisor_problems, *others])
        return [*streams, *troubles, *pedals, *own]

    def _has_gap(self, report: DeviceReport, rules: Rules, now_ns: int) -> bool:
        if not report.streams:
            return True  # Its process has died, so the take's journal is broken.
        for name, stream in report.streams.items():
            if name not in self._station.required_streams or stream.latest_ns is None:
                continue
            gate = "frame_gap" if stream.description.kind in ("camera", "depth") else "joint_gap"
            limit_ns = max(SURE_GAP_NS, rules.limit(gate, name, derived=0) * 1e6)
            if rules.effect(gate, name) == "refuse" and now_ns - stream.latest_ns > limit_ns:
                return True
        return False

    def _device_problem(self, name: str, now_ns: int) -> str | None:
        report = self.devices.get(name)
        if report and report.problem:
            return f"{name}: {report.problem}"
        streams = self._station.devices[name].streams(name)
        silent = ", ".join(stream for stream in streams if not self.is_flowing(stream, now_ns))
        if not silent:
            return None
        if not self._station.must_flow(name):
            return f"Nothing is publishing {silent}. Start your teleoperation loop."
        return f"No samples are coming from {silent}. It is being opened; check its cable."
