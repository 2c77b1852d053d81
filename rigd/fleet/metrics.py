"""A station's Prometheus metrics. Their names are public: docs/fleet.md lists them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rigd.episode.ids import time_of
from rigd.errors import NoDaemonError
from rigd.fleet.heartbeat import heartbeats_in
from rigd.shift.status_types import CameraStatus, State, Status, StreamStatus
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.offload_log import OffloadLog, bytes_of
from rigd.store.recalling import quarantined
from rigd.store.store import Store

Sample = tuple[Mapping[str, str], float | None]
SKEW_VERDICTS = ("pass", "fail", "unknown")
RESULTS = ("saved", "refused", "discarded")
HOUR_S = 3600
GB = 1e9


class StationCollector(Collector):
    """Collects a station's metrics as a client of its daemon, so no scrape can cost a frame."""

    def __init__(
        self,
        name: str,
        store: Store,
        ask_status: Callable[[], Status],
        destination: str | None = None,
    ) -> None:
        self._name, self._store, self._ask_status = name, store, ask_status
        self._destination = destination

    def collect(self) -> Iterator[Metric]:
        try:
            status = self._ask_status()
        except NoDaemonError:
            status = None
        yield self._one("up", "1 if the daemon answers.", status is not None)
        if status:
            yield from self._station(status)
            yield from self._cameras(status["cameras"])
            yield from self._streams(status["streams"])
        yield self._episodes()
        yield from self._offload()

    def _station(self, status: Status) -> Iterator[Metric]:
        states = [({"state": state}, state == status["state"]) for state in get_args(State)]
        yield self._many("state", "1 for the station's state.", states)
        disk = status["disk"]
        yield self._one("disk_free_bytes", "Room in the store.", disk["free_gb"] * GB)
        left_s = disk["hours_left"] and disk["hours_left"] * HOUR_S
        yield self._one("disk_left_seconds", "How long recording can go on.", left_s)
        lags = [({"arm": n}, _seconds(arm["lag_ms"])) for n, arm in status["arms"].items()]
        yield self._many("lag_seconds", "How long state trails command.", lags)

    def _cameras(self, cameras: Mapping[str, CameraStatus]) -> Iterator[Metric]:
        def each(key: Literal["skew_ms", "limit_ms", "latency_ms"]) -> list[Sample]:
            return [({"camera": name}, _seconds(camera[key])) for name, camera in cameras.items()]

        text = "Live skew. Positive means that the stamp is late."
        yield self._many("skew_seconds", text, each("skew_ms"))
        yield self._many("skew_limit_seconds", "The limit of skew.", each("limit_ms"))
        text = "What is subtracted from the camera's stamps."
        yield self._many("latency_seconds", text, each("latency_ms"))
        verdicts = [
            ({"camera": name, "verdict": verdict}, verdict == camera["verdict"])
            for name, camera in cameras.items()
            for verdict in SKEW_VERDICTS
        ]
        yield self._many("skew_verdict", "1 for the live verdict on skew.", verdicts)

    def _streams(self, streams: Mapping[str, StreamStatus]) -> Iterator[Metric]:
        def each(key: Literal["flowing", "rate_hz", "dropped"]) -> list[Sample]:
            return [({"stream": name}, stream[key]) for name, stream in streams.items()]

        yield self._many("stream_up", "1 while samples arrive.", each("flowing"))
        yield self._many("stream_rate_hertz", "The measured rate.", each("rate_hz"))
        text = "Samples lost since the device was opened."
        yield self._many("stream_dropped_total", text, each("dropped"), CounterMetricFamily)

    def _episodes(self) -> Metric:
        last_hour = Filters(since=datetime.now(UTC) - timedelta(hours=1))
        rows = Catalog(self._store).rows(["saved", "termination"], last_hour).to_pylist()
        counts = Counter(map(_result, rows))
        samples = [({"result": result}, counts[result]) for result in RESULTS]
        return self._many("recent_episodes", "In the store, and begun in the last hour.", samples)

    def _offload(self) -> Iterator[Metric]:
        """The offload's metrics. What waits is counted here, since the offload may never run."""
        beat = heartbeats_in(self._store).get(self._name)
        if self._destination:
            waiting = OffloadLog(self._store.root, self._destination).waiting()
            oldest = (datetime.now(UTC) - time_of(path.stem) for path in waiting[:1])
            age_s = max([0, *(age.total_seconds() for age in oldest)])
            text = "The age of the oldest episode that has no copy, or 0."
            yield self._one("offload_oldest_waiting_seconds", text, age_s)
            waiting_bytes = bytes_of(waiting)
        elif beat:
            waiting_bytes = beat.waiting_bytes
        else:
            return
        yield self._one("offload_waiting_bytes", "Not yet copied.", waiting_bytes)
        finished_s = beat.finished_at.timestamp() if beat and beat.finished_at else 0
        text = "When an offload last left nothing undone, or 0."
        yield self._one("offload_finished_timestamp_seconds", text, finished_s)
        text = "Erasures from the destination that are neither confirmed nor lifted."
        told = beat.erasures_waiting if beat else ()
        count = sum(recall.id in told for recall in quarantined(self._store)) if told else 0
        yield self._one("erasures_waiting", text, count)

    def _one(self, name: str, text: str, value: float | None) -> Metric:
        return self._many(name, text, [({}, value)])

    def _many(
        self, name: str, text: str, samples: Iterable[Sample], kind: Any = GaugeMetricFamily
    ) -> Metric:
        """A metric with a sample for each value that is known."""
        family: Metric = kind(f"rigd_{name}", text)
        for labels, value in samples:
            if value is not None:
                family.add_sample(f"rigd_{name}", {"station": self._name, **labels}, float(value))
        return family


def _seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _result(row: Mapping[str, Any]) -> str:
    if row["saved"]:
        return "saved"
    return "discarded" if row["termination"] == "discarded" else "refused"
