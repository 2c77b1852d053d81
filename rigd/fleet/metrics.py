"""A station's Prometheus metrics. Their names are public: docs/fleet.md lists them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rigd.episode.ids import time_of
from rigd.errors import NoDaemonError
from rigd.fleet.heartbeat import heartbeats_in
from rigd.shift.status_types import State, Status
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.offload_log import OffloadLog, bytes_of
from rigd.store.recalling import quarantined
from rigd.store.store import Store

Sample = tuple[dict[str, str], float | None]  # Labels, and the value if it is known.
Reading = tuple[str, str, list[Sample] | float | None]  # A metric's name, help and samples.
SKEW_VERDICTS = ("pass", "fail", "unknown")
RESULTS = ("saved", "refused", "discarded")
HOUR_S = 3600
GB = 1e9


@dataclass(eq=False)
class StationCollector(Collector):
    """Collects a station's metrics as a client of its daemon, so no scrape can cost a frame."""

    station: str
    store: Store
    ask_status: Callable[[], Status]
    destination: str | None = None

    def collect(self) -> Iterator[Metric]:
        for name, text, samples in self._readings():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"rigd_{name}", text)
            for labels, value in samples if isinstance(samples, list) else [({}, samples)]:
                if value is not None:
                    labels = {"station": self.station, **labels}
                    family.add_sample(f"rigd_{name}", labels, float(value))
            yield family

    def _readings(self) -> Iterator[Reading]:
        try:
            status = self.ask_status()
        except NoDaemonError:
            status = None
        yield "up", "1 if the daemon answers.", status is not None
        if status:
            yield from _status_readings(status)
        last_hour = Filters(since=datetime.now(UTC) - timedelta(hours=1))
        rows = Catalog(self.store).rows(["saved", "termination"], last_hour).to_pylist()
        counts = Counter(map(_result, rows))
        results: list[Sample] = [({"result": result}, counts[result]) for result in RESULTS]
        yield "recent_episodes", "In the store, and begun in the last hour.", results
        yield from self._offload_readings()

    def _offload_readings(self) -> Iterator[Reading]:
        """The offload's metrics. What waits is counted here, since the offload may never run."""
        beat = heartbeats_in(self.store).get(self.station)
        if self.destination:
            waiting = OffloadLog(self.store.root, self.destination).waiting()
            age_s = (datetime.now(UTC) - time_of(waiting[0].stem)).total_seconds() if waiting else 0
            text = "The age of the oldest episode that has no copy, or 0."
            yield "offload_oldest_waiting_seconds", text, max(0, age_s)
            waiting_bytes = bytes_of(waiting)
        elif beat:
            waiting_bytes = beat.waiting_bytes
        else:
            return
        yield "offload_waiting_bytes", "Not yet copied.", waiting_bytes
        finished_s = beat.finished_at.timestamp() if beat and beat.finished_at else 0
        text = "When an offload last left nothing undone, or 0."
        yield "offload_finished_timestamp_seconds", text, finished_s
        text = "Erasures from the destination that are neither confirmed nor lifted."
        told = beat.erasures_waiting if beat else ()
        count = sum(recall.id in told for recall in quarantined(self.store)) if told else 0
        yield "erasures_waiting", text, count


def _status_readings(status: Status) -> Iterator[Reading]:
    def each(label: str, parts: Mapping[str, Any], key: str) -> list[Sample]:
        """A sample of each camera, arm or stream, with milliseconds as seconds."""
        scale = 1000 if key.endswith("_ms") else 1
        return [({label: name}, part[key] and part[key] / scale) for name, part in parts.items()]

    disk, cameras, streams = status["disk"], status["cameras"], status["streams"]
    states: list[Sample] = [({"state": name}, name == status["state"]) for name in get_args(State)]
    yield "state", "1 for the station's state.", states
    yield "disk_free_bytes", "Room in the store.", disk["free_gb"] * GB
    left_s = disk["hours_left"] and disk["hours_left"] * HOUR_S
    yield "disk_left_seconds", "How long recording can go on.", left_s
    yield "lag_seconds", "How long state trails command.", each("arm", status["arms"], "lag_ms")
    text = "Live skew. Positive means that the stamp is late."
    yield "skew_seconds", text, each("camera", cameras, "skew_ms")
    yield "skew_limit_seconds", "The limit of skew.", each("camera", cameras, "limit_ms")
    text = "What is subtracted from the camera's stamps."
    yield "latency_seconds", text, each("camera", cameras, "latency_ms")
    verdicts: list[Sample] = [
        ({"camera": name, "verdict": verdict}, verdict == camera["verdict"])
        for name, camera in cameras.items()
        for verdict in SKEW_VERDICTS
    ]
    yield "skew_verdict", "1 for the live verdict on skew.", verdicts
    yield "stream_up", "1 while samples arrive.", each("stream", streams, "flowing")
    yield "stream_rate_hertz", "The measured rate.", each("stream", streams, "rate_hz")
    text = "Samples lost since the device was opened."
    yield "stream_dropped_total", text, each("stream", streams, "dropped")


def _result(row: Mapping[str, Any]) -> str:
    if row["saved"]:
        return "saved"
    return "discarded" if row["termination"] == "discarded" else "refused"
