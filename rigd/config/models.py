"""Chooses the model of each arm of a station."""

from collections.abc import Iterable

from rigd.config.station import Station
from rigd.timing.arms.models import ArmChoice, KnownArms, Motion, arm_models
from rigd.timing.arms.types import described_arms
from rigd_calib.model import Calibration


def station_arms(
    station: Station, calibration: Calibration | None, motions: Iterable[Motion]
) -> KnownArms:
    """Each arm's model: its `model` key's, else the calibration's, else what its driver knows."""
    motions, keys = list(motions), station.model_keys()
    calibrated = calibration.arms if calibration else {}
    chosen: dict[str, ArmChoice] = {**described_arms(motions), **keys.defaults, **calibrated}
    for arm, kinematics in keys.written.items():
        if not (kinematics and arm in calibrated and calibrated[arm].kinematics == kinematics):
            chosen[arm] = kinematics
    return arm_models(motions, chosen)
