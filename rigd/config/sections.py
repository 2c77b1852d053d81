"""The station file's tables, other than those of devices and gates."""

from typing import Literal

from pydantic import Field

from rigd_drivers.device import Settings

Encoder = Literal["libx264", "libx265", "h264_nvenc", "hevc_nvenc"]


class CheckSettings(Settings):
    latency: bool = True
    geometry: bool = True  # Needs a calibration.
    rest: bool = True  # Leader against follower.
    sync_event: bool = False
    watch: bool = True  # For bumped cameras, between checks.
    require_ptp: bool = False
    valid_hours: float = Field(12, gt=0, le=24 * 365)
    shift_hours: float = Field(8, gt=0)  # How long the disk should last.


class RecordingSettings(Settings):
    min_free_gb: float = Field(2, ge=0)
    time_limit_s: float = Field(1800, gt=0, le=86_400)  # Ends a forgotten take.
    max_rows_mb: float = Field(256, ge=16)  # Of a take's joints and signals, judged in memory.
    sound: bool = True


class VideoSettings(Settings):
    encoder: Encoder = "libx264"
    quality: int = Field(21, ge=1, le=51)  # Lower is better.
    keyframe_interval: int = Field(15, ge=1, le=600)


class OffloadSettings(Settings):
    to: str | None = Field(None, pattern=r"^[^\x00]+$")  # A folder, or s3://BUCKET/FOLDER.
    endpoint: str | None = None
    credentials_file: str | None = Field(None, pattern=r"^[^\x00]+$")
    rate_mb_s: float = Field(30, ge=0.1, strict=True)
    while_recording: bool = False
    keep_days: float | None = Field(None, ge=0, strict=True)  # Without it, nothing is deleted.
    keep_refused_days: float = Field(7, ge=7, strict=True)


class SimSettings(Settings):
    seed: int = Field(0, ge=0)
