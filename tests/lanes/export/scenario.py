"""What the loaders must find in the lanes' exports. It needs only numpy."""

from dataclasses import dataclass

import numpy as np
from export import truth

FPS = 30
SECONDS = 4
FRAMES = FPS * SECONDS
TOP_S = 0.004 + np.arange(FRAMES) / FPS
ROW_S = TOP_S + 0.005  # The wrist camera exposes 10 ms later.
LOST = 50
SUBTASK, SUBTASK_ROWS = "lift the lid", range(30, 75)
PARAPHRASE = "take the lid off"


@dataclass(frozen=True)
class Episode:
    task: str
    seed: int
    loses_a_frame: bool = False
    has_text: bool = False

    def top_frame(self, row):
        return row - (self.loses_a_frame and row >= LOST)

    def subtask(self, row):
        return SUBTASK if self.has_text and row in SUBTASK_ROWS else ""

    def check(self, row, *, task, state, action, top, wrist, depth_mm):
        assert task == self.task
        top_frame, row = self.top_frame(row), row - (self.loses_a_frame and row == LOST)
        np.testing.assert_allclose(state, truth.joints("state", ROW_S[row], self.seed), atol=1e-4)
        np.testing.assert_allclose(
            action, truth.joints("command", ROW_S[row], self.seed), atol=1e-4
        )
        assert truth.number_in(top, "top") == top_frame
        assert truth.number_in(wrist, "wrist") == row
        np.testing.assert_array_equal(np.rint(depth_mm).squeeze(), truth.depth(row))


# The last is appended to an export of the others, and brings the first subtask.
EPISODES = (
    Episode("stack the cups", 0),
    Episode('pick 立方体, "gently"', 1, loses_a_frame=True),
    Episode("open the box", 2, has_text=True),
)
ROWS = [(number, episode, row) for number, episode in enumerate(EPISODES) for row in range(FRAMES)]
