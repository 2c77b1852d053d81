"""What the user chose for an export, and what its format needs."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from rigd.errors import RigdError
from rigd.export.exporter import DEFAULT_FORMAT, Action, Align, Exporter, Units

EDITION = 2
ROW_OPTIONS = ("fps", "reference", "pairing_limit_ms", "action")
VIDEO_OPTIONS = ("pairing_limit_ms", "encode_again")


@dataclass(frozen=True)
class Needs:
    """How a format needs its episodes prepared. The defaults are those of a table of rows."""

    has_rows: bool = True  # Otherwise every stream keeps its own rate.
    has_video: bool = False  # It holds encoded video, and not single pictures.
    has_depth: bool = True  # By default.
    pads: bool = False  # To the longest episode, by default.
    longest_s: float = float("inf")
    splits: tuple[str, ...] = ("train",)  # Those that an export for training takes.
    # Whose recorder's units it has by default. None keeps them as recorded, but for an ALOHA.
    recorder: Literal["aloha", "ros", "lerobot", "lerobot-before-degrees"] | None = None

    @property
    def has_video_rows(self) -> bool:
        """Whether frame i of each video belongs to row i, where a trainer reads it at random."""
        return self.has_rows and self.has_video


class Options(BaseModel, frozen=True):
    """The user's choices. They are stored with the export, and hold for its additions."""

    format: str = DEFAULT_FORMAT  # An exporter's name. It never says where the code is.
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

    def with_defaults(self, exporter: Exporter, needs: Needs) -> Self:
        """The options of a new export: those that were given, and the format's for the rest."""
        self._check(needs)
        fps = None if self.reference else exporter.fps
        defaults = {"depth": needs.has_depth, "fps": fps, "units": exporter.units}
        given = self.model_dump(exclude_unset=True)
        return self.model_validate({"edition": EDITION} | defaults | given)

    def check_same_as(self, earlier: "Options", needs: Needs) -> None:
        """Refuses an option that was given, and differs from the earlier export's."""
        for key, now in self.model_dump(exclude_unset=True).items():
            was = earlier.pads(needs) if key == "equal_lengths" else getattr(earlier, key)
            if was != now:
                raise RigdError(
                    f"The export was made with {_flag(key)} {_shown(was)}, and this is "
                    f"{_shown(now)}. Leave that option out, or export to a new folder."
                )

    def pads(self, needs: Needs) -> bool:
        return needs.pads and self.equal_lengths is not False

    @property
    def action_role(self) -> str:
        return "state" if self.action == "next-state" else self.action

    def _check(self, needs: Needs) -> None:
        useless = {
            "keeps every stream at its own rate": () if needs.has_rows else ROW_OPTIONS,
            "has no video files": () if needs.has_video_rows else VIDEO_OPTIONS,
            "is never padded": ("equal_lengths",) if self.equal_lengths and not needs.pads else (),
        }
        for why, keys in useless.items():
            for key in keys:
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise RigdError(f"--format {self.format} {why}. Leave {_flag(key)} out.")
        if self.pairing_limit_ms is not None and not 0 <= self.pairing_limit_ms < float("inf"):
            raise RigdError("--pairing-limit-ms must be a number of milliseconds, 0 or more.")
        if self.fps and self.reference:
            raise RigdError("Rows are a camera's frames or a grid. Give --reference or --fps.")
        if self.reference in self.without:
            raise RigdError(f"{self.reference} is the reference, so it cannot be left out.")


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "unset"
