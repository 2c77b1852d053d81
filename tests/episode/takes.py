"""Records real episodes from the simulator on simulated time, with the daemon's own parts."""

import heapq
import time
from datetime import UTC, datetime, timedelta
from itertools import count

from rigd.capture.recorder import Batch, Recorder
from rigd.capture.stamper import Stamper
from rigd.config.station import digest, station_from
from rigd.daemon.background_writer import BackgroundWriter
from rigd.daemon.frame_processor import FrameProcessor
from rigd.daemon.orders import Orders
from rigd.episode.ids import new_id
from rigd.episode.journal import BackgroundJournal, encode
from rigd.episode.meta import Latency, Meta
from rigd.episode.records import TakeSpan
from rigd.store.filing import file_take
from rigd.store.store import Store
from rigd_drivers.samples import Frame
from rigd_drivers.sim.offline import OfflineStation

SECOND_NS = 1_000_000_000
LEAD_IN_S = 2
TINY = {"driver": "sim", "width": 96, "height": 64}
CAMERAS = {"top": TINY, "wrist": {**TINY, "arm": "main", "depth": True}}
# Pictures this small and takes this short show neither skew nor focus.
LENIENT = {gate: {"effect": "none"} for gate in ("skew", "camera_skew", "blur", "min_duration")}

_minutes = count()


class Feed:
    """Stands where the workers' socket is, and hands their messages to the monitor, if any."""

    topics = ()

    def __init__(self, live):
        self.live = live

    def send(self, topic, message):
        if self.live:
            self.live.receive(message)


def record(root, **options):
    """The path of a new episode in the store at `root`. See `journal` for the options."""
    return file_take(Store(root), journal(root, **options))


def journal(
    root, seconds=1.0, cameras=CAMERAS, table=None, events=(), seed=0, monitor=False,
    stop=True, calibration=None, **meta,
):  # fmt: skip
    """Journal a take that starts LEAD_IN_S into the simulated world, and return its ID.

    `table` has more keys of the station file, and `meta` those of the episode's metadata. With
    `monitor`, skew is measured and gated. Without `stop`, every process dies in mid-take.
    """
    devices = {"cameras": cameras, "arms": {"main": {"driver": "sim"}}}
    gates = {"gates": {} if monitor else LENIENT}
    station = station_from(devices | gates | (table or {}), root / "station.toml")
    start_ns = LEAD_IN_S * SECOND_NS
    stop_ns = start_ns + round(seconds * SECOND_NS)
    ending = {"stop_ns": stop_ns, "termination": "operator", "outcome": "success"}
    ending |= {key: meta.pop(key) for key in (*ending, "failure_class") if key in meta}
    described = _meta(station, start_ns, calibration, meta)
    writer = BackgroundWriter(Store(root))
    writer.begin_take(described, calibration)
    writer.flush()
    world = OfflineStation(station.devices, events, seed)
    _play(station, world, TakeSpan(described.id, start_ns, stop_ns), monitor, stop)
    if stop:
        writer.amend_take(described.id, ending)
        writer.end_take(described.id)
    writer.close()
    return described.id


def _meta(station, start_ns, calibration, changes):
    started_at = datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(minutes=next(_minutes))
    started_at = changes.get("started_at", started_at)
    configuration = station.model_dump(mode="json")
    fields = {
        "id": new_id(started_at),
        "start_ns": start_ns,
        "stop_ns": start_ns,
        "boot_id": "boot",
        "started_at": started_at,
        "station": station.name,
        "rig_revision": 1,
        "shift": "20260302T080000000Z-00000000",
        "operator": "op1",
        "task": "put the block in the bowl",
        "required_streams": station.required_streams,
        "latencies": {
            name: Latency(latency_ms=camera.true_delay_ms, source="declared")
            for name, camera in station.camera_streams.items()
        },
        "calibrated": calibration is not None,
        "check": (),
        "configuration": configuration,
        "configuration_sha256": digest(configuration),
        "software": {"rigd": "test"},
    }
    return Meta(**fields | changes)


def _play(station, world, span, monitor, stop):
    folder = Store(station.store_root).journals / span.id
    live = None
    if monitor:
        from rigd.daemon.monitor_state import MonitorState

        live = MonitorState(station)
    feed = Feed(live)
    viewer = FrameProcessor(station, feed)

    def recorder_of(device):
        return Recorder(
            lambda _: BackgroundJournal(folder / f"{device}.0.journal"), viewer.new_encoder
        )

    recorders = {device: recorder_of(device) for device in station.devices}
    stampers = {name: Stamper(stream) for name, stream in world.streams.items()}
    for stream in world.streams.values():
        feed.send("", {"type": "stream", "stream": stream.model_dump(mode="json"), "since_ns": 0})
    end_s = span.stop_ns / SECOND_NS + (1.2 if stop else 0)
    # Drawing is slow, and only the monitor looks at frames from long after the take.
    cameras_end_s = end_s - 0.9 if stop and not monitor else end_s
    running, updated_ns = TakeSpan(span.id, span.start_ns), 0
    for now_ns, device, sample in _arrivals(station, world, end_s, cameras_end_s):
        stamper = stampers[sample.stream]
        delay_ms = getattr(station.devices[device], "true_delay_ms", 0)
        rows, _ = stamper.stamp([sample], round(delay_ms * 1e6))
        pixels = None
        if isinstance(sample, Frame):
            pixels = viewer.pixels(sample, stamper.stream)
            rows = viewer.look(stamper.stream, rows, pixels, keeps_up=monitor)
        else:
            feed.send("", rows.pack())
        recorders[device].add(Batch(stamper.stream, rows, pixels))
        takes = (
            () if now_ns < span.start_ns else (span if stop and span.is_past(now_ns) else running,)
        )
        recorders[device].follow(takes, now_ns)
        if live and now_ns - updated_ns > SECOND_NS // 10:
            live.update(Orders(takes=takes), updated_ns := now_ns)
    for recorder in recorders.values():
        if stop:
            recorder.follow([span], 1 << 62)
        else:
            recorder._journals[span.id].close()
        while not recorder.finished:
            time.sleep(0.001)
    if live:
        evidence = [*live.takes[span.id].records, {"type": "end", "counters": {}}]
        (folder / "rigd-monitor.0.journal").write_bytes(b"".join(map(encode, evidence)))


def _arrivals(station, world, end_s, cameras_end_s):
    def of(device):
        samples = world.samples(device, 0, cameras_end_s if device in station.cameras else end_s)
        return ((sample.stamp.host_ns, device, sample) for _, sample in samples)

    return heapq.merge(*map(of, station.devices), key=lambda arrival: arrival[0])
