"""The corners that the track simulator's camera follows, and their errors."""

import numpy as np

from rigd.timing.rig.learned import CameraModel
from rigd.timing.tracking import SEED_EVERY_FRAMES
from tests.timing import geometry
from tests.timing.geometry import LINKS_M, SIZE_PX, link_poses, moved, own_rng, project, rig_rng
from tests.timing.motion import sampled, wobble

FINGER_CORNERS = 6


class Camera:
    """Follows corners. A part's are, for each frame and slot, the frame of birth and the pixel."""

    def __init__(self, rng, grid_s, shown_s, case):
        self._rng, self._grid_s, self._shown_s, self._case = rng, grid_s, shown_s, case
        self._frame = np.arange(len(shown_s))[:, None]
        self._lens, self._mounts = geometry.PLAIN_LENS, {}
        if case.rig_seed is not None:
            self._lens = geometry.real_lens(own_rng(case, "lens"))
        if case.wrist:
            bracket = None if case.rig_seed is None else own_rng(case, "bracket")
            self._mounts["arm0"] = geometry.wrist_camera(bracket)
        self.knock = geometry.knock(own_rng(case, "knock"), case.knock_deg, case.knock_mm)
        self._knocks = np.where((shown_s >= case.knock_at_s)[:, None, None], self.knock, np.eye(4))

    def model(self, arms, knock):
        seen = [arm for arm in arms if arm.name in self._mounts]
        views = {arm.name: arm.view(self._mounts[arm.name] @ knock) for arm in seen}
        return CameraModel(lens=self._lens, readout_ms=self._case.readout_ms, arms=views)

    def arm(self, name, q, count):
        """Corners on the links of an arm before a fixed camera."""
        born, draw = self._lasting(count)
        link = (1 + 2.5 * (draw[..., 3] + 1)).astype(int)
        local = 0.04 * draw[..., :3] - LINKS_M[link] / 2
        if name not in self._mounts:
            rng = rig_rng(self._rng, self._case, f"{name} base")
            is_upright = self._case.rig_seed is not None
            self._mounts[name] = geometry.fixed_camera(rng, is_upright=is_upright)
        camera_from_base = np.linalg.inv(self._mounts[name] @ self._knocks)[:, None]

        def view(time_s):
            poses = camera_from_base @ link_poses(sampled(self._grid_s, q, time_s))
            return moved(poses[self._frame, link], local)

        return self._tracked(born, view)

    def scenery(self, q, count):
        """Corners around a wrist camera. Like the tracker, it replaces those that have left."""
        born, draw = self._births(count, 1.5)
        poses = self._base_from_camera(q, self._shown_s)
        depth_m = 0.4 + 0.15 * draw[..., 2:3]
        world = moved(poses[:, None], geometry.rays(self._lens, draw[..., :2]) * depth_m)
        slot, latest = np.arange(count), np.zeros(count, int)
        replaced = np.zeros_like(born)
        for frame in range(SEED_EVERY_FRAMES, len(born), SEED_EVERY_FRAMES):
            latest = np.maximum(latest, born[frame])
            view = (world[latest, slot] - poses[frame, :3, 3]) @ poses[frame, :3, :3]
            gone = ~project(self._lens, view)[1]
            latest[gone] = replaced[frame, gone] = frame
        born = np.maximum(born, np.maximum.accumulate(replaced))
        world = world[born, slot]

        def view(time_s):
            poses = self._base_from_camera(q, time_s)
            return (world - poses[:, None, :3, 3]) @ poses[:, :3, :3]

        return self._tracked(born, view)

    def finger(self, q, index, kind):
        """Corners on a finger, low in a wrist camera's picture and about 10 cm from it."""
        born, draw = self._lasting(FINGER_CORNERS)
        side = (-1) ** index
        shares = [0.35 * side, 0.65] + draw[..., :2] * [0.1, 0.25]
        local = geometry.rays(self._lens, shares) * (0.1 + 0.02 * draw[..., 2:3])
        opening_m = {"fixed": 0, "moving": 0.03}[kind] * np.array([side, 0, 0])

        def view(time_s):
            opened = local + sampled(self._grid_s, q, time_s)[:, None, -1:] * opening_m
            return moved(np.linalg.inv(self._knocks)[:, None], opened)

        return self._tracked(born, view)

    def cable(self, q, swinging, count):
        """Corners that go part of the way from the arm's own motion to its swinging."""
        slack = q + 0.3 * (swinging - q)
        if not self._case.wrist:
            return self.arm("arm0", slack, count)
        born, draw = self._lasting(count)
        local = geometry.rays(self._lens, [0.6, -0.4] + 0.25 * draw[..., :2]) * 0.15

        def view(time_s):
            hung = link_poses(sampled(self._grid_s, slack, time_s))[:, -1] @ self._mounts["arm0"]
            return moved((np.linalg.inv(self._base_from_camera(q, time_s)) @ hung)[:, None], local)

        return self._tracked(born, view)

    def _base_from_camera(self, q, time_s):
        return (
            link_poses(sampled(self._grid_s, q, time_s))[:, -1]
            @ self._mounts["arm0"]
            @ self._knocks
        )

    def _births(self, count, life_s):
        """The frame at which each corner was found, and four numbers for one found at each."""
        shape = (len(self._frame), count)
        found = (self._rng.random(shape) < 1 / (life_s * self._case.fps)) * self._frame
        return np.maximum.accumulate(found), self._rng.uniform(-1, 1, (*shape, 4))

    def _lasting(self, count):
        born, draw = self._births(count, 6)
        return born, draw[born, np.arange(count)]

    def _tracked(self, born, view):
        """`view` gives the corners in the camera's frame, at one instant for each frame."""
        xy, is_in_view = project(self._lens, view(self._shown_s))
        if readout_s := self._case.readout_ms / 1e3:
            top, bottom = (
                project(self._lens, view(self._shown_s + end * readout_s))[0] for end in (-0.5, 0.5)
            )
            middle, sweep, bend = xy, bottom - top, 2 * (top + bottom - 2 * xy)
            for _ in range(2):  # A corner's row tells when it was seen, which moves its row.
                share = (xy[..., 1:] / SIZE_PX[1] - 0.5).clip(-1, 1)
                xy = middle + share * (sweep + share * bend)
        xy = xy + _tracking_error(self._rng, xy, born, self._case)
        lost = np.maximum.accumulate(np.where(is_in_view, -1, self._frame)) >= born
        return born, np.where(lost[..., None], np.nan, xy)


def _tracking_error(rng, xy, born, case):
    frame, slot = np.arange(len(xy))[:, None], np.arange(xy.shape[1])
    step = np.diff(xy, axis=0, prepend=xy[:1]) * (born != frame)[..., None]
    # Most corners are good. Some lie on an edge or on the background, and slide.
    badness = rng.lognormal(0, 0.9, born.shape)[born, slot][..., None]
    slide = 0.02 * np.linalg.norm(step, axis=2, keepdims=True) * wobble(rng, xy.shape, 2)
    walk = np.cumsum(badness * (slide + 0.5 * case.noise_px * rng.normal(size=xy.shape)), axis=0)
    exposure = np.cumsum(rng.normal(size=len(xy)) * (rng.random(len(xy)) < 0.05))
    walk += case.flicker_px * exposure[:, None, None] * rng.normal(size=xy.shape[1:])
    white = badness * case.noise_px * rng.normal(size=xy.shape)
    return walk - walk[born, slot] + white
