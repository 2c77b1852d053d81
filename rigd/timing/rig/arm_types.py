"""Which shipped model each kind of arm has."""

from rigd_calib.arms.shipped import SHIPPED, load_kinematics
from rigd_calib.model import Kinematics
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.streams import JointStream, SignalStream

MODELS = {"so101_follower": "so101", "aloha": "viperx300s", "Simulated arm": str(URDF)}


def described_kinematics(stream: JointStream | SignalStream) -> Kinematics | None:
    """The model of the arm that a stream's description names."""
    name = MODELS.get(stream.hardware.model, stream.hardware.model)
    return load_kinematics(name) if name in SHIPPED or name in MODELS.values() else None
