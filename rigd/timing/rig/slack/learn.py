"""Learns one camera's slack from its footage."""

from collections.abc import Sequence

from rigd.timing.rig.footage import Footage
from rigd.timing.slack import Slack


def learn_slack(footages: Sequence[Footage]) -> Slack | None:
    """The slack that the footages share. None if too little of them follows the joints."""
    return None
