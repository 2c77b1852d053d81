"""Adds the robot type and the teleoperator type `rigd`, each of which wraps an `inner` one."""

import dataclasses
import re
from importlib.metadata import version
from typing import Any

import draccus
from lerobot.robots import RobotConfig, make_robot_from_config
from lerobot.teleoperators import TeleoperatorConfig, make_teleoperator_from_config

from lerobot_robot_rigd.tapping import tap_method

TYPE = "rigd"


def _inner_choices(registry: type) -> type:
    """All of a registry's types but ours, which draccus would otherwise expand without end."""

    class Inner(registry, draccus.ChoiceRegistry):
        @classmethod
        def get_known_choices(cls) -> dict[str, type]:
            return {k: v for k, v in registry.get_known_choices().items() if k not in NESTING}

        @classmethod
        def get_choice_class(cls, name: str) -> type:
            return cls.get_known_choices()[name]

    return Inner


# `composite` offers every teleoperator as its parts, ours included: wrap its `arm` instead.
NESTING = (TYPE, "composite")
_InnerRobot = _inner_choices(RobotConfig)
_InnerTeleoperator = _inner_choices(TeleoperatorConfig)


@dataclasses.dataclass(kw_only=True)
class _Wrapping:
    arm: str = "main"  # Names the streams. A two-armed device has the arms "left" and "right".

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]{0,47}", self.arm):
            raise ValueError(
                f"The arm '{self.arm}' must be a-z, 0-9 and _, and start with a letter."
            )
        # Else the device would quietly miss its calibration file.
        for key in ("id", "calibration_dir"):
            if getattr(self.inner, key) is None:
                setattr(self.inner, key, getattr(self, key))


@RobotConfig.register_subclass(TYPE)
@dataclasses.dataclass(kw_only=True)
class RigdRobotConfig(_Wrapping, RobotConfig):
    inner: _InnerRobot


@TeleoperatorConfig.register_subclass(TYPE)
@dataclasses.dataclass(kw_only=True)
class RigdTeleoperatorConfig(_Wrapping, TeleoperatorConfig):
    inner: _InnerTeleoperator


# LeRobot calls the name of the configuration less "Config". These give it the real device, so that
# its class and its every attribute stay as they were.
def RigdRobot(config: RigdRobotConfig) -> Any:
    robot = make_robot_from_config(config.inner)
    tap_method(robot, "get_observation", "state", config.arm, _loop())
    tap_method(robot, "send_action", "command", config.arm, _loop())
    return robot


def RigdTeleoperator(config: RigdTeleoperatorConfig) -> Any:
    teleoperator = make_teleoperator_from_config(config.inner)
    tap_method(teleoperator, "get_action", "leader", config.arm, _loop())
    return teleoperator


def _loop() -> dict[str, str]:
    return {"name": "lerobot", "version": version("lerobot")}
