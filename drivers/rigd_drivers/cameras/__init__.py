"""Physical cameras. Each folder is a driver, and the modules here are what they share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from rigd_drivers.device import CameraSettings, DeviceError

# People type an all-digit serial number without quotes.
Serial = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), Field(coerce_numbers_to_str=True)
]


class PhysicalCameraSettings(CameraSettings):
    """The keys that the tables of all physical cameras share."""

    exposure_ms: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _exposure_fits_in_a_frame(self) -> Self:
        period_ms = 1000 / self.fps
        if self.exposure_ms is not None and self.exposure_ms > period_ms:
            raise ValueError(
                f"exposure_ms = {self.exposure_ms:g} is longer than a frame at {self.fps:g} fps. "
                f"Use {int(period_ms)} or less."
            )
        return self

    def capture_settings(self) -> dict[str, JsonValue]:
        """The settings that shape the picture or its timing."""
        return self.model_dump(
            mode="json", exclude={"serial", "address", "arm", "latency_ms"}, exclude_none=True
        )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of a driver, turn the lack of its SDK into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DeviceError(
            f"The package {error.name} is not installed. "
            f"In rigd's source folder, run: pip install '.[{extra}]'"
        ) from error
    except ImportError as error:
        raise DeviceError(
            f"The camera's SDK does not load: {error}. "
            "On Debian or Ubuntu, run: sudo apt install libusb-1.0-0 libudev1"
        ) from error
