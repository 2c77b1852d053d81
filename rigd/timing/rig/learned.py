"""What is known of a rig beforehand, and what is learned of it. Episodes store these."""

from rigd.timing.slack import LearnedPart, Slack
from rigd_calib.model import Kinematics, Pose, Reading


class ArmModel(LearnedPart):
    """How one stream gives the poses of an arm's links."""

    stream: str
    kinematics: Kinematics | None = None  # None where the stream is the flange's pose.
    readings: tuple[Reading, ...] = ()  # One for each joint.
    # Whether the readings are right to a few degrees. Otherwise any zero or direction may be wrong.
    is_zeroed: bool = True


class Lens(LearnedPart):
    """A pinhole with OpenCV's first two radial terms, in pixels of the tracked picture."""

    size: tuple[int, int]
    focal_px: float
    centre_px: tuple[float, float]
    distortion: tuple[float, float] = (0, 0)


class ArmView(LearnedPart):
    """One arm as one camera sees it, or as it carries that camera."""

    model: ArmModel  # Its readings hold the learned zeros.
    # The link that carries the camera, counted from 0 after the first joint. None if it is fixed.
    carrier: int | None
    mount_from_camera: Pose  # The mount is the carrier, or else the arm's base.
    play_rad: tuple[float, ...] = ()  # For each joint, half of its backlash.
    flex_s2: tuple[float, ...] = ()  # For each joint, how far its link swings for an acceleration.
    # For each joint, how far friction holds its link back once it is well above `friction_rad_s`.
    friction_rad: tuple[float, ...] = ()
    friction_rad_s: float = 0.05
    play_error_rad: tuple[float, ...] = ()  # As 95% bounds.
    error_mm: float | None = None  # Of the camera's pose, as a 95% bound.
    error_deg: float | None = None


class CameraModel(LearnedPart):
    """A rigid model of how one camera's corners follow the arms."""

    lens: Lens
    readout_ms: float = 0  # From the top row's exposure to the bottom row's.
    arms: dict[str, ArmView]
    focal_error_px: float | None = None  # As a 95% bound, like the next.
    readout_error_ms: float | None = None
    # Measured on motion that it was not fitted to: a usual corner's error from frame to frame.
    residual_px: float | None = None
    # The 95% bound on what the model's own errors add to a skew. No amount of motion lessens it.
    systematic_ms: float | None = None
    speed_rad_s: float | None = None  # The usual one of the motion that it was learned from.


class LearnedCamera(LearnedPart):
    """All that was learned for one camera, by a shift check or from a dataset."""

    model: CameraModel | None = None  # Only one that has earned its place.
    why_no_model: str | None = None  # As a sentence for the rig's owner.
    slack: Slack | None = None  # For the estimator that needs no model.
