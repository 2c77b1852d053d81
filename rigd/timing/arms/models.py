"""Matches an arm's streams with a model of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.arms.readings import read_arm
from rigd.timing.rig.learned import ArmModel
from rigd_calib.arms.kinematics import flange_track
from rigd_calib.errors import CalibError
from rigd_calib.model import Arm, Kinematics
from rigd_drivers.streams import JointStream, SignalStream
from rigd_drivers.units import ORIENTATION

Motion = tuple[JointStream | SignalStream, ArrayLike, ArrayLike]  # With `time_ns` and rows.
# An arm of a calibration brings its readings. None asks for no model.
ArmChoice = Kinematics | Arm | None

NOT_KNOWN = "is not known."


@dataclass(frozen=True)
class KnownArms:
    """The arms that have a model, and for each of the others a sentence that says why not."""

    models: dict[str, ArmModel] = field(default_factory=dict)
    why_not: dict[str, str] = field(default_factory=dict)


def arm_models(motions: Iterable[Motion], chosen: Mapping[str, ArmChoice]) -> KnownArms:
    """A model for each arm that has a state. One without kinematics may have its flange's pose."""
    motions = list(motions)
    joints, flanges, known = joint_states(motions), _flange_states(motions), KnownArms()
    for arm in dict.fromkeys([*joints, *flanges]):
        choice = chosen.get(arm)
        kinematics = choice.kinematics if isinstance(choice, Arm) else choice
        if choice is None and arm in chosen:
            known.why_not[arm] = f"The model of arm '{arm}' is set to none."
        elif kinematics and arm in joints:
            try:
                known.models[arm] = _with_kinematics(kinematics, choice, *joints[arm])
            except CalibError as error:
                known.why_not[arm] = str(error)
        elif arm in flanges:
            known.models[arm] = ArmModel(stream=flanges[arm].name)
        else:
            known.why_not[arm] = f"The model of arm '{arm}' {NOT_KNOWN}"
    return known


def joint_states(motions: Iterable[Motion]) -> dict[str, tuple[JointStream, ArrayLike]]:
    """Each arm's longest stream of joint positions, with its rows. Its gripper may have one too."""
    return {
        stream.arm: (stream, rows)
        for stream, _, rows in sorted(motions, key=lambda motion: len(motion[0].names))
        if isinstance(stream, JointStream) and ORIENTATION not in stream.units
        if (stream.role, stream.convention) == ("state", "absolute")
    }


def _flange_states(motions: Iterable[Motion]) -> dict[str, SignalStream]:
    return {
        stream.arm: stream
        for stream, _, _ in motions
        if isinstance(stream, SignalStream) and stream.role == "state" and stream.arm
        if flange_track(
            np.zeros(1), np.ones((1, len(stream.units))), stream.units, stream.rotation or ""
        )
    }


def _with_kinematics(
    kinematics: Kinematics, choice: ArmChoice, stream: JointStream, rows: ArrayLike
) -> ArmModel:
    readings = choice.readings if isinstance(choice, Arm) else ()
    if readings and all(reading.channel in stream.names for reading in readings):
        return ArmModel(stream=stream.name, kinematics=kinematics, readings=readings)
    return read_arm(kinematics, stream, np.asarray(rows, float).reshape(-1, len(stream.names)))
