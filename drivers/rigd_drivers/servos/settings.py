"""The station file's tables for servo arms: `[arms.NAME]` reads one, `[teleop.ARM]` drives one."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from rigd_drivers.device import ArmSettings, ModelName, Settings
from rigd_drivers.streams import ROLES, Name

FamilyName = Literal["dynamixel", "feetech"]
ServoId = Annotated[int, Field(ge=0, le=252)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Radians = Annotated[float, Field(ge=-100, le=100)]
Degrees = Annotated[float, Field(ge=-6000, le=6000)]

MIN_TELEOP_RATE_HZ = 100
ENUMERATED_PATH = re.compile(r"/dev/tty(USB|ACM)\d+")
PER_JOINT_KEYS = ("joint_names", "joint_offsets", "joint_signs", "start_joints")


class BusSettings(Settings):
    """The keys that name an arm's serial adapter."""

    serial: Text | None = None
    usb_port: Text | None = None
    path: Text | None = None
    baud: int = Field(1_000_000, ge=9_600, le=4_500_000)
    calibration: Text | None = None  # A LeRobot motor calibration file.

    @field_validator("path")
    @classmethod
    def _is_stable(cls, path: str | None) -> str | None:
        if path and ENUMERATED_PATH.fullmatch(path):
            raise ValueError(
                f"{path} is numbered in the order of plugging in, so two arms can swap. "
                "Use `serial` or `usb_port`, which `rigd doctor` lists"
            )
        return path

    @model_validator(mode="after")
    def _names_one_adapter(self) -> Self:
        if bool(self.path) == bool(self.serial or self.usb_port):
            raise ValueError(
                "name the adapter by `serial` or `usb_port`, which `rigd doctor` lists, "
                "or else by a stable `path` alone"
            )
        return self


class ServoSettings(BusSettings, ArmSettings):
    """An arm that rigd only reads. The keys from `joint_ids` on mean what they do in GELLO."""

    driver: FamilyName
    role: Literal["leader", "state"] = "state"
    arm: Name | None = None  # By default the table's name.
    rate_hz: float = Field(100, ge=1, le=1000)
    gripper: Text | None = None  # In a calibration file that does not call it "gripper".
    joint_ids: tuple[ServoId, ...] = ()
    joint_names: tuple[Text, ...] = ()
    joint_offsets: tuple[Radians, ...] = ()
    joint_signs: tuple[Literal[-1, 1], ...] = ()
    start_joints: tuple[Radians, ...] = ()
    gripper_config: tuple[ServoId, Degrees, Degrees] | None = None  # Servo, open, closed.

    @model_validator(mode="after")
    def _describes_joints_once(self) -> Self:
        if bool(self.calibration) == bool(self.joint_ids):
            raise ValueError("give either `calibration`, a LeRobot file, or `joint_ids`")
        for key in (*PER_JOINT_KEYS, "gripper_config") if self.calibration else ("gripper",):
            if getattr(self, key):
                needed = "joint_ids" if self.calibration else "calibration"
                raise ValueError(f"`{key}` goes only with `{needed}`; remove it")
        for key in PER_JOINT_KEYS:
            count, wanted = len(getattr(self, key)), len(self.joint_ids)
            # GELLO's own start pose ends with the gripper, which needs none here.
            spare = key == "start_joints" and self.gripper_config is not None
            if count not in (0, wanted, wanted + spare):
                raise ValueError(f"`{key}` has {count} entries; give one for each of {wanted} ids")
        return self

    def streams(self, name: str) -> tuple[str, ...]:
        return (f"{self.arm or name}_{self.role}",)


class TeleopSettings(Settings):
    """A follower that `rigd teleop` drives from a leader."""

    driver: FamilyName
    leader: BusSettings
    follower: BusSettings
    model: ModelName = None
    allow_motion: bool = False
    rate_hz: float = Field(120, ge=MIN_TELEOP_RATE_HZ, le=500)
    max_speed_rad_s: float = Field(5, gt=0, le=10)
    limits_rad: dict[str, tuple[Radians, Radians]] = Field(default_factory=dict)
    torque_at_exit: Literal["hold", "release"] = "hold"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        adapters = {(bus.serial, bus.usb_port, bus.path) for bus in (self.leader, self.follower)}
        if len(adapters) == 1:
            raise ValueError("`leader` and `follower` name the same adapter; each needs its own")
        if self.leader.calibration and self.leader.calibration == self.follower.calibration:
            raise ValueError("`leader` and `follower` share a calibration file; each needs its own")
        for joint, (low, high) in self.limits_rad.items():
            if low >= high:
                raise ValueError(f"the limits of {joint} must be [lowest, highest], in radians")
        return self

    def streams(self, arm: str) -> tuple[str, ...]:
        """The streams that `rigd teleop` publishes through the tap."""
        return tuple(f"{arm}_{role}" for role in ROLES)


def resolve(path: str, config_dir: Path) -> Path:
    return config_dir / os.path.expanduser(path)  # noqa: PTH111 (Path's raises)
