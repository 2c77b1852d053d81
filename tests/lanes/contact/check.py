"""Judges the takes that physics.py wrote, live and whole. Exits 1 if any is refused."""

import sys
from collections import Counter

import numpy as np

from tests.gates.joint_cases import Sheet, first_alarm

NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
LAG_ROWS = 3

takes, counts = np.load(sys.argv[1])["takes"], Counter()
for index, (state, action) in enumerate(takes):
    sheet = Sheet(NAMES, state, action)
    for finding in (complaints := sheet.complaints()):
        print(index, finding.effect, finding.message)
    counts.update({finding.effect for finding in complaints})
    if (alarm := first_alarm(sheet))[1]:
        print(index, "lost", *alarm)
        counts["lost"] += 1
off = np.abs(takes[:, 0, LAG_ROWS:, :5] - takes[:, 1, :-LAG_ROWS, :5]).max(axis=(1, 2))
median, furthest = np.degrees(np.quantile(off, (0.5, 1)))
print(
    f"A take's furthest joint is {median:.0f} degrees off its command, and {furthest:.0f} at most"
)
print(
    f"Of {len(takes)}: {counts['refuse']} refused, {counts['lost']} lost, {counts['flag']} flagged"
)
sys.exit(bool(counts["refuse"] or counts["lost"]))
