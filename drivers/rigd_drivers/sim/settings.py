"""The simulated devices' tables in the station file."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rigd_drivers.device import ArmSettings, DepthCameraSettings
from rigd_drivers.streams import ROLES

View = Literal["top", "front", "side", "away", "wrist"]
Side = Literal["centre", "left", "right"]

DELAYS_MS: dict[View, float] = {"top": 45, "front": 62, "side": 78, "away": 54, "wrist": 31}


def _fault(default: Any = 0, **limits: Any) -> Any:
    """A key that is left out of the configuration while it is off, which so keeps its hash."""
    return Field(default, exclude_if=lambda value: not value, **limits)


class SimCamera(DepthCameraSettings):
    driver: Literal["sim"] = "sim"
    view: View | None = None  # By default "wrist" on an arm, and otherwise "top".
    delay_ms: float | None = Field(None, ge=0, le=1000)  # By default its view's.
    readout_ms: float = Field(0, ge=0, le=100)  # Of a rolling shutter.

    @model_validator(mode="after")
    def _check_mount(self) -> Self:
        if self.view == "wrist" and self.arm is None:
            raise ValueError('a wrist camera needs arm = "NAME", the arm that carries it')
        if self.view not in (None, "wrist") and self.arm is not None:
            raise ValueError(f'the view "{self.view}" is fixed: remove either view or arm')
        return self

    @property
    def mount(self) -> View:
        return self.view or ("wrist" if self.arm else "top")

    @property
    def true_delay_ms(self) -> float:
        """From exposure to arrival: the latency that a shift check should find."""
        return DELAYS_MS[self.mount] if self.delay_ms is None else self.delay_ms


class SimArm(ArmSettings):
    driver: Literal["sim"] = "sim"
    side: Side = "centre"
    rate_hz: float = Field(100, gt=0, le=1000)
    lag_ms: float = Field(70, ge=0, le=2000)
    idle: bool = False  # It takes part in checks, but does no work.
    # Between the encoders and the links that cameras see.
    backlash_deg: float = Field(0, ge=0, le=10)  # A moving link trails by half of this.
    play_deg: float = _fault(ge=0, le=10)  # The width of a dead band.
    stick_deg: float = _fault(ge=0, le=5)  # How far a drive winds up before its link moves.
    hang_deg: float = _fault(ge=0, le=10)  # How far an outstretched shoulder would sag.
    flex_hz: float | None = _fault(None, ge=2, le=30)  # At which the links ring.
    # How the arm differs from its URDF.
    urdf_error_mm: float = _fault(ge=0, le=20)
    zero_error_deg: float = _fault(ge=0, le=10)
    cable: bool = _fault(default=False)
    fixed_finger: bool = _fault(default=False)
    flange_pose: bool = _fault(default=False)  # It tells its flange's pose, and not its kinematics.
    leader_in_view: bool = False
    contact: bool = False  # The gripper closes on an object, and the tool presses on a surface.

    def streams(self, name: str) -> tuple[str, ...]:
        parts = (*ROLES, "flange") if self.flange_pose else ROLES
        return tuple(f"{name}_{part}" for part in parts)


def serial_number(name: str) -> str:
    return f"sim-{name}"
