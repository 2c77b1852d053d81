"""Finds a shipped model's name in a robot type, or in the name of a URDF's robot."""

import re

from rigd_calib.arms.shipped import SHIPPED

# Recorders and their plugins wrap an arm's name in words of their own, as in `bi_so100_follower`.
# So these are sought anywhere in a name's letters and digits, and the first that is found wins.
PATTERNS = {
    r"so(arm)?100": "so100",
    r"so(arm)?101|sofollower|lekiwi": "so101",
    r"koch": "koch",
    r"piper(?![hlx]($|follower))": "piper",
    r"widowxai|wxai|trossen(ai|soloai)": "widowxai",
    r"widowx|wx250": "widowx250s",
    r"aloha|viperx|vx300": "viperx300s",
    r"fr3": "fr3",
    r"panda|franka|^droid": "panda",
    r"(?<!big)yam(?!aha)": "yam",
    r"lite6": "lite6",
    r"xarm([567])": r"xarm\1",
    r"ur(\d+)(e(?![a-z])|e(?=follower|robot|gello))?": r"ur\1\2",
}


def model_name(robot_type: str) -> str | None:
    """The shipped model of a robot type such as LeRobot's `so101_follower`."""
    letters = re.sub(r"[^a-z0-9]", "", robot_type.lower())
    for pattern, name in PATTERNS.items():
        if (found := re.search(pattern, letters)) and found.expand(name) in SHIPPED:
            return found.expand(name)
    return None
