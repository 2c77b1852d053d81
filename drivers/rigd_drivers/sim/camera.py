"""A simulated camera: the world through a pinhole, and then a sensor."""

import math
from copy import deepcopy

import cv2
import numpy as np

from rigd_drivers.device import depth_stream
from rigd_drivers.samples import Frame, Sample, Stamp
from rigd_drivers.sim import layout, render, scenery
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.kinematics import Array, link_poses, pose
from rigd_drivers.sim.render import Body, Canvas, Image
from rigd_drivers.sim.settings import SimCamera, serial_number
from rigd_drivers.sim.ticks import CLOCKING, TickSource, seeded_random
from rigd_drivers.sim.world import World
from rigd_drivers.streams import CameraStream, DepthStream, Hardware, Intrinsics, Stream

NOISE_LEVELS = 1.5
NOISE_BIAS = 16  # Noise is stored above this, to stay unsigned.
NOISE_STARTS = 1 << 18
DEPTH_SCALE_M = 0.001
DEPTH_NOISE_PER_M = 0.002  # Of inverse depth, for each level of noise: stereo's error is like that.
COVERED_GAIN = 0.02
FLICKER_HZ = 1.3
WRIST_DISTANCE_M = 0.22  # From the table, typically.


class CameraSource(TickSource):
    def __init__(self, name: str, settings: SimCamera, seed: int) -> None:
        super().__init__(name, seed, settings.fps, settings.true_delay_ms, free_running=True)
        self._settings = settings
        self._size = (settings.width, settings.height)
        self._matrix = layout.camera_matrix(settings)
        self.streams = _describe(name, settings, self._matrix)
        distance_m = WRIST_DISTANCE_M if settings.arm else layout.FIXED_DISTANCE_M
        table_px = scenery.TABLE_M * self._matrix[0, 0] / distance_m
        self._table = scenery.table().fitted(table_px, table_px)
        self._world = World(seed, Timeline([]))
        self._backdrop: tuple[Array, Canvas] | None = None
        random = np.random.default_rng(seeded_random(seed, name).getrandbits(32))
        normal = random.standard_normal(3 * math.prod(self._size) + NOISE_STARTS, np.float32)
        self._noise = np.rint(NOISE_BIAS + NOISE_LEVELS * normal).astype(np.uint8)

    def capture(self, timeline: Timeline, shown_ns: int, stamp: Stamp) -> list[Sample]:
        canvas = self._expose(timeline, shown_ns)
        covered = timeline.fault(self.name, "cover", shown_ns) is not None
        gain = COVERED_GAIN if covered else 1.0
        if flicker := timeline.fault(self.name, "flicker", shown_ns):
            turn = math.tau * FLICKER_HZ * (shown_ns - flicker.time_ns) / 1e9
            gain *= 1 + flicker.amount / 100 * math.sin(turn)
        # The noise belongs to the instant shown, so a frozen picture repeats exactly.
        random = seeded_random(self.seed, self.name, shown_ns - timeline.epoch_ns)
        start = random.randrange(NOISE_STARTS)
        rgb = cv2.cvtColor(canvas.rgba, cv2.COLOR_RGBA2RGB)
        noise = self._noise[start : start + rgb.size].reshape(rgb.shape)
        cv2.addWeighted(rgb, gain, noise, 1, -NOISE_BIAS, dst=rgb)
        frames: list[Sample] = [Frame(self.name, stamp, rgb, "rgb")]
        if canvas.inverse_depth is not None:
            depth = _depth(canvas.inverse_depth, noise.ravel(), covered)
            frames.append(Frame(depth_stream(self.name), stamp, depth, "z16"))
        return frames

    def _expose(self, timeline: Timeline, shown_ns: int) -> Canvas:
        """Draws the picture, whose middle row shows that instant."""
        if self._world.timeline is not timeline:
            self._world = World(self.seed, timeline)
        half_ns = round(self._settings.readout_ms * 1e6 / 2)
        times_ns = [shown_ns - half_ns, shown_ns, shown_ns + half_ns] if half_ns else [shown_ns]
        poses = [self._world.world_from_camera(self.name, self._settings, t) for t in times_ns]
        projections = self._matrix @ np.linalg.inv(poses)[:, :3]
        scenes = [self._moving_bodies(time_ns) for time_ns in times_ns]
        middle = scenes[len(scenes) // 2]
        # What appears or leaves during the readout is drawn as the middle row has it.
        scenes = [scene if len(scene) == len(middle) else middle for scene in scenes]
        canvas = deepcopy(self._background(projections))
        render.draw(canvas, projections, scenes)
        return canvas

    def _background(self, projections: Array) -> Canvas:
        if self._backdrop is None or not np.array_equal(self._backdrop[0], projections):
            ground = projections @ scenery.TABLE_FACE
            canvas = render.draw_ground(self._table, ground, self._size, depth=self._settings.depth)
            render.draw(canvas, projections, [scenery.blocks()] * len(projections))
            self._backdrop = (projections, canvas)
        return self._backdrop[1]

    def _moving_bodies(self, time_ns: int) -> list[Body]:
        world, bodies = self._world, []
        for arm in world.timeline.arms.values():
            values = world.links(arm, time_ns)
            links = world.link_poses(arm, values)
            bodies += scenery.arm(links, values[-1], fixed_finger=arm.fixed_finger)
            if arm.cable:
                swung = world.link_poses(arm, world.links(arm, time_ns, of_cable=True))
                bodies += scenery.cable(links[-1], swung[-1])
            if arm.leader_in_view:
                beside = layout.world_from_base(arm.side) @ pose(layout.LEADER_FROM_FOLLOWER)
                values = world.leader(arm, time_ns)
                links = link_poses(beside, values)
                bodies += scenery.arm(links, values[-1], fixed_finger=arm.fixed_finger)
        if (world_from_board := world.world_from_board(time_ns)) is not None:
            bodies.append(Body(scenery.board(), world_from_board))
        if world.timeline.fault(self.name, "person", time_ns):
            bodies.append(scenery.person(world.world_from_person(time_ns)))
        return bodies


def _describe(name: str, settings: SimCamera, matrix: Array) -> tuple[Stream, ...]:
    colour = CameraStream(
        name=name,
        width=settings.width,
        height=settings.height,
        rate_hz=settings.fps,
        intrinsics=Intrinsics(matrix=matrix.tolist(), distortion=(0,) * 5),
        hardware=Hardware(model="Simulated camera", serial=serial_number(name), firmware="1"),
        **CLOCKING,
    )
    if not settings.depth:
        return (colour,)
    return colour, DepthStream(
        name=depth_stream(name),
        camera=name,
        scale_m=DEPTH_SCALE_M,
        camera_from_depth=np.eye(4).tolist(),
        **colour.model_dump(exclude={"name", "kind", "sync"}),
    )


def _depth(inverse_depth: Image, noise: Image, covered: bool) -> Image:
    if covered:
        return np.zeros(inverse_depth.shape, np.uint16)
    levels = noise[: inverse_depth.size].reshape(inverse_depth.shape)
    bias = -NOISE_BIAS * DEPTH_NOISE_PER_M
    noisy = cv2.addWeighted(inverse_depth, 1, levels, DEPTH_NOISE_PER_M, bias, dtype=cv2.CV_32F)
    return np.asarray(np.rint(np.float32(1 / DEPTH_SCALE_M) / noisy), np.uint16)
