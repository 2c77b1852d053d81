"""Does to emulated arms what the guided calibration asks for."""

import random
import re

import numpy as np

from tests.servos.arms import NAMES
from tests.servos.chain import Chain, Dxl, Sts

# Counts from the middle pose to each joint's two stops. A gripper opens towards the second.
STOPS = np.array([(-1200, 1300), (-1150, 1200), (-1100, 1000), (-1100, 1200), (0, 0), (-300, 900)])


class Body:
    """An arm as it was screwed together: each horn at any angle, and some the other way round."""

    def __init__(self, driver, seed, mirrored=(), numbered=True):
        dice = random.Random(seed)
        self.middles = np.array([dice.randrange(4096) for _ in NAMES])
        self.signs = np.array([-1 if name in mirrored else 1 for name in NAMES])
        ids = range(1, 7) if numbered else [1] * 6
        if driver == "feetech":
            servos = [Sts(i, offset=dice.randint(-2047, 2047)) for i in ids]
        else:
            servos = [Dxl(i, baud=10**6 if numbered else 57_600) for i in ids]
        self.chain = Chain(servos)
        self.pose(0)

    def pose(self, counts):
        for servo, shaft in zip(self.chain.servos, self.middles + self.signs * counts, strict=True):
            servo.shaft = float(shaft)

    def counts(self):
        return self.signs * ([servo.shaft for servo in self.chain.servos] - self.middles)


class Operator:
    def __init__(self, follower, leader, answer=True):
        self.bodies = {"follower": follower, "leader": leader}
        self.stops = {"follower": STOPS, "leader": STOPS}
        self.answer = answer
        self.heard = []

    def say(self, text):
        self.heard.append(text)

    def confirm(self, question):
        self.say(question)
        return self.answer

    def wait(self, instruction, watch=None):
        self.say(instruction)
        assert len(self.heard) < 100, "the guide goes round in circles"
        side = next(iter(re.findall("follower|leader", instruction)), None)
        if match := re.match(r"Connect (?:only the (\w+)|all)", instruction):
            for name, servo in zip(NAMES, self.bodies[side].chain.servos, strict=True):
                servo.connected = match[1] in (None, name)
        elif instruction.startswith("Put every joint"):
            self.bodies[side].pose(0)
        elif re.search("one end to the other|hardly moved", instruction):
            for counts in (self.stops[side][:, 0], 0, self.stops[side][:, 1], 0):
                self.bodies[side].pose(counts)
                watch()
        elif match := re.match(r"Turn (\w+)|Open both (gripper)", instruction):
            for body in self.bodies.values():
                body.pose(body.counts() + 500 * (np.array(NAMES) == (match[1] or match[2])))
            watch()
