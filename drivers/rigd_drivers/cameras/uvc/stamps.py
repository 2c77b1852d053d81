"""Uses the kernel's stamps and sequence numbers for as long as they make sense."""

from rigd_drivers.cameras import usb
from rigd_drivers.cameras.uvc import abi
from rigd_drivers.cameras.uvc.node import CapturedBuffer
from rigd_drivers.samples import Stamp
from rigd_drivers.streams import ClockSource, SeqSource

# Some drivers stamp a frame's end in advance. The wall clock is decades further ahead.
MOST_AHEAD_NS = 1_000_000_000
ARRIVAL_WARNING = (
    "The kernel's stamps are not on the monotonic clock, so frames are stamped on arrival. "
    "For a webcam, run: echo -n monotonic | sudo tee /sys/module/uvcvideo/parameters/clock"
)


class KernelStamper:
    def __init__(self, kernel_driver: str, exposure_ns: int | None) -> None:
        self.clock_source: ClockSource = "driver"
        self.seq_source: SeqSource = "driver"
        self._is_uvc = kernel_driver == "uvcvideo"
        parameter = usb.read_attribute(usb.SYSFS / "module/uvcvideo/parameters/hwtimestamps")
        self.hardware_stamps = self._is_uvc and parameter not in ("", "0")
        self._exposure_ns = exposure_ns
        self._seq = -1

    @property
    def warnings(self) -> tuple[str, ...]:
        return (ARRIVAL_WARNING,) if self.clock_source == "arrival" else ()

    def stamp(self, captured: CapturedBuffer) -> Stamp:
        # uvcvideo sets the flag whichever clock it uses, so the value has to tell as well.
        plausible = 0 < captured.kernel_ns < captured.host_ns + MOST_AHEAD_NS
        if not (plausible and captured.flags & abi.FLAG_TIMESTAMP_MONOTONIC):
            self.clock_source = "arrival"
        if captured.sequence == self._seq:  # As from v4l2loopback, which does not count.
            self.seq_source = "host"
        self._seq = captured.sequence if self.seq_source == "driver" else self._seq + 1
        half_exposure_ns = (self._exposure_ns or 0) // 2
        return Stamp(
            host_ns=captured.host_ns,
            seq=self._seq,
            station_ns=captured.kernel_ns if self.clock_source == "driver" else None,
            exposure_ns=self._exposure_ns,
            to_event_ns=half_exposure_ns if self._marks_start(captured) else -half_exposure_ns,
        )

    def _marks_start(self, captured: CapturedBuffer) -> bool:
        """Whether the stamp is the start of exposure.

        uvcvideo always claims so, but by default stamps the first packet.
        """
        claimed = self.clock_source == "driver" and captured.flags & abi.FLAG_START_OF_EXPOSURE
        return bool(claimed) and (self.hardware_stamps or not self._is_uvc)
