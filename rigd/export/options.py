"""What the user chose. It is stored with the export, and an addition must choose the same."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from rigd.errors import RigdError

FormatName = Literal["lerobot-v3.0", "lerobot-v2.1", "aloha", "rlds", "mcap"]
Align = Literal["physical", "arrival"]
Action = Literal["command", "leader", "next-state"]
Units = Literal["recorded", "radians", "lerobot", "lerobot-degrees", "lerobot-percent"]

EDITION = 2
ALOHA_FPS = 50
ROW_OPTIONS = ("fps", "reference", "pairing_limit_ms", "action")


class Options(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: FormatName
    # The rules by which it was begun. In edition 1, a row's instant is the reference's exposure,
    # "lerobot" always means degrees, and RLDS has a split called "validation".
    edition: Literal[1, 2] = 1
    fps: int | None = None  # None: a row for each of the reference camera's frames.
    reference: str | None = None
    pairing_limit_ms: float | None = None
    align: Align = "physical"
    action: Action = "command"
    units: Units | None = None  # None: what the trainer's own recorder writes for the robot.
    depth: bool = False
    without: tuple[str, ...] = ()
    trim_idle: bool = False
    cut: tuple[str, ...] = ()
    split_at: tuple[str, ...] = ()
    equal_lengths: bool | None = None
    encode_again: bool = False

    @classmethod
    def of(cls, format: FormatName, **chosen: object) -> Self:
        """With the format's own defaults for whatever is None or not given."""
        # LeRobot gives every picture to the policy, and its policies take three channels.
        defaults: dict[str, object] = {"depth": not format.startswith("lerobot")}
        if format == "aloha" and not chosen.get("reference"):
            defaults["fps"] = ALOHA_FPS
        given = {key: value for key, value in chosen.items() if value is not None}
        return cls.model_validate({"format": format, "edition": EDITION} | defaults | given)

    def adding_to(self, earlier: "Options") -> Self:
        """With an export's own rules, and its choices where these leave one open."""
        kept: dict[str, object] = {"edition": earlier.edition, "units": self.units or earlier.units}
        if self.equal_lengths in (None, earlier.pads):
            kept["equal_lengths"] = earlier.equal_lengths
        return self.model_copy(update=kept)

    @property
    def action_role(self) -> str:
        return "state" if self.action == "next-state" else self.action

    @property
    def pads(self) -> bool:
        return self.format == "aloha" and self.equal_lengths is not False

    @property
    def has_rows(self) -> bool:
        return self.format != "mcap"

    @property
    def has_videos(self) -> bool:
        return self.format.startswith("lerobot")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for key in () if self.has_rows else ROW_OPTIONS:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise RigdError(f"MCAP keeps every stream at its own rate. Leave {flag(key)} out.")
        if self.pairing_limit_ms is not None and not self.has_videos:
            raise RigdError("Only LeRobot's videos can be copied. Leave --pairing-limit-ms out.")
        if self.pairing_limit_ms is not None and not 0 <= self.pairing_limit_ms < float("inf"):
            raise RigdError("--pairing-limit-ms must be a number of milliseconds, 0 or more.")
        if self.encode_again and not self.has_videos:
            raise RigdError("--encode-again is for LeRobot's videos. Leave it out.")
        if self.equal_lengths and self.format != "aloha":
            raise RigdError("--equal-lengths is for --format aloha. Leave it out.")
        if self.fps and self.reference:
            raise RigdError("Rows are a camera's frames or a grid. Give --reference or --fps.")
        if self.reference in self.without:
            raise RigdError(f"{self.reference} is the reference, so it cannot be left out.")
        return self


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")
