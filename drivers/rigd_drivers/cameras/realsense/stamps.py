"""Reads a frame's stamps at whichever level of metadata the kernel passes on."""

from dataclasses import dataclass

import pyrealsense2 as rs

from rigd_drivers.samples import Stamp
from rigd_drivers.streams import ClockSource, SeqSource

COUNTER_WRAP = 2**32  # Of frames, and of microseconds: 71.6 minutes.
NS_PER_US = 1000
METADATA_FIX = (
    "Install librealsense's kernel module (librealsense2-dkms), or use Linux 6.5 or later."
)


@dataclass(frozen=True)
class MetadataLevel:
    """How much of a frame's metadata the kernel passes on."""

    clock_source: ClockSource
    seq_source: SeqSource
    warnings: tuple[str, ...] = ()


FULL = MetadataLevel("device", "device")
HEADER_ONLY = MetadataLevel(
    "device",
    "host",
    (
        "The kernel passes on its stamps, but not its frame counter or exposure, so a lost frame "
        f"shows only as a gap in time. {METADATA_FIX}",
    ),
)
NO_METADATA = MetadataLevel(
    "arrival",
    "host",
    (f"The kernel passes on no metadata, so frames are stamped on arrival. {METADATA_FIX}",),
)


def read_stamp(
    frame: rs.frame, host_ns: int, fixed_exposure_ns: int | None, reports_exposure: bool
) -> tuple[Stamp, MetadataLevel]:
    """A frame's stamp, and the level of metadata that it came from.

    `reports_exposure` is false for a separate colour sensor, which does not know its own.
    """
    readout_us = _metadata(frame, rs.frame_metadata_value.frame_timestamp)
    domain = frame.get_frame_timestamp_domain()
    if readout_us is None and domain == rs.timestamp_domain.hardware_clock:
        readout_us = round(frame.get_timestamp() * 1000)
    if readout_us is None or domain == rs.timestamp_domain.system_time:
        return Stamp(host_ns, frame.get_frame_number(), exposure_ns=fixed_exposure_ns), NO_METADATA

    exposure_ns = fixed_exposure_ns
    exposure_us = _metadata(frame, rs.frame_metadata_value.actual_exposure)
    if reports_exposure and exposure_us is not None:
        exposure_ns = exposure_us * NS_PER_US
    middle_us = _metadata(frame, rs.frame_metadata_value.sensor_timestamp)
    if reports_exposure and middle_us is not None:
        to_event_ns = _signed(middle_us - readout_us) * NS_PER_US
    else:
        to_event_ns = -((exposure_ns or 0) // 2)

    counter = _metadata(frame, rs.frame_metadata_value.frame_counter)
    stamp = Stamp(
        host_ns=host_ns,
        seq=frame.get_frame_number() if counter is None else counter % COUNTER_WRAP,
        device_ns=readout_us % COUNTER_WRAP * NS_PER_US,
        exposure_ns=exposure_ns,
        to_event_ns=to_event_ns,
    )
    return stamp, HEADER_ONLY if counter is None else FULL


def _metadata(frame: rs.frame, key: rs.frame_metadata_value) -> int | None:
    return int(frame.get_frame_metadata(key)) if frame.supports_frame_metadata(key) else None


def _signed(difference_us: int) -> int:
    """A difference of wrapping times. The wrap can fall between exposure and readout."""
    return (difference_us + COUNTER_WRAP // 2) % COUNTER_WRAP - COUNTER_WRAP // 2
