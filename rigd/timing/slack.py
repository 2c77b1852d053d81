"""What lies between an arm's encoders and one camera's picture, apart from a delay."""

from pydantic import BaseModel, ConfigDict


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class ArmSlack(_Part):
    """How far one arm's links stray from its encoders, with one size for each joint."""

    play_rad: tuple[float, ...]  # A link waits until its motor is this far away.
    friction_rad: tuple[float, ...]  # A moving link is held back by this much.
    flex_s2: tuple[float, ...]  # A link bends this far for an acceleration.


class Slack(_Part):
    """The slack that was learned for one camera. It needs no model of the arms."""

    arms: dict[str, ArmSlack]  # By the name of the state's stream.
    systematic_ms: float = 0  # The 95% bound on what its own errors add to a skew.
