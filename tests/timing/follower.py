"""The track simulator's arm, from its command to its streams and its links."""

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from rigd.timing.rig.learned import ArmModel, ArmView
from rigd_calib.model import Reading
from rigd_drivers.sim.drivetrain import behind_gears
from rigd_drivers.streams import Gripper, JointStream, SignalStream
from tests.timing import geometry
from tests.timing.dynamics import BEARS_WEIGHT
from tests.timing.geometry import AXES, LINKS_M, NAMES, link_poses, own_rng, rig_rng
from tests.timing.motion import STEP_S, sampled, spring_poles, swung


def _follow(grid_s, command, case):
    servo_s = case.servo_share * case.lag_ms / 1e3
    keep = servo_s / (servo_s + STEP_S)
    smoothed = command[0] + lfilter([1 - keep], [1, -keep], command - command[0], axis=0)
    return sampled(grid_s, smoothed, grid_s - (case.lag_ms / 1e3 - servo_s))


class Follower:
    """A follower: its streams, its links, and the models that describe it."""

    def __init__(self, rng, name, grid_s, command, case):
        self.name, self._case, self._grid_s = name, case, grid_s
        self._state = _follow(grid_s, command, case)
        self._play_rad = self._flex_s2 = np.zeros(len(NAMES))
        self._zero_rad, self._sign = np.zeros(len(NAMES)), np.ones(len(NAMES))
        if case.rig_seed is not None and not case.flange_only:
            own = own_rng(case, f"{name} zeros")
            most_deg = case.zero_error_deg if case.is_zeroed else 180
            self._zero_rad[:-1] = np.radians(most_deg) * own.uniform(-1, 1, len(AXES))
            self._sign[:-1] = 1 if case.is_zeroed else own.choice([-1, 1], len(AXES))
        state, phase = self._stream(rng, "state", self._state)
        self._offset_rad = self._zero_rad - self._sign * phase * case.count_rad
        self.streams = [_flange(*state, phase * case.count_rad) if case.flange_only else state]
        if case.has_command and not case.flange_only:
            self.streams.append(self._stream(rng, "command", command)[0])

    def move_links(self, rng):
        """Where the links really are: behind the gears' play, and swinging on their springs."""
        case, q = self._case, self._state
        gears = rig_rng(rng, case, f"{self.name} gears")
        if case.gearbox:
            return case.gearbox.links(gears, q, STEP_S)
        if case.backlash_rad:
            self._play_rad = case.backlash_rad / 2 * gears.uniform(0.5, 1.5, len(NAMES))
        if case.stick_rad or case.hang_rad:
            weight = case.hang_rad * BEARS_WEIGHT * np.cos(q)
            q = behind_gears(q, STEP_S, self._play_rad, case.stick_rad, weight)
        elif case.backlash_rad:
            q = _behind_play(q, self._play_rad)
        if case.flex_hz:
            spread = 0 if case.rig_seed is None else 0.2
            shares = own_rng(case, f"{self.name} flex").uniform(-spread, spread, len(NAMES))
            hz = case.flex_hz * (1 + shares)
            self._flex_s2 = STEP_S**2 / np.sum([spring_poles(own) for own in hz], axis=1)
            q = np.column_stack([swung(*joint) for joint in zip(q.T, hz, strict=True)])
        return q

    def owners_model(self):
        case = self._case
        directions = geometry.directions(own_rng(case, f"{self.name} urdf"), len(AXES))
        model = self._model(case.urdf_error_mm / 1e3 * directions, [1] * 6, [0] * 6)
        return model.model_copy(update={"is_zeroed": case.is_zeroed})

    def view(self, mount_from_camera):
        joints, carrier = 0 if self._case.flange_only else len(AXES), None
        if self._case.wrist:
            carrier = max(joints - 1, 0)
            if joints:  # A link's frame is at its joint.
                mount_from_camera = geometry.pose(np.eye(3), LINKS_M[-1]) @ mount_from_camera
        return ArmView(
            model=self._model(0, self._sign, self._offset_rad),
            carrier=carrier,
            mount_from_camera=mount_from_camera.tolist(),
            play_rad=self._play_rad[:joints].tolist(),
            flex_s2=self._flex_s2[:joints].tolist(),
        )

    def _model(self, errors_m, scales, offsets):
        stream = self.streams[0][0].name
        if self._case.flange_only:
            return ArmModel(stream=stream)
        readings = [
            Reading(channel=name, scale=scale, offset=offset)
            for name, scale, offset in zip(NAMES[:-1], scales, offsets, strict=False)
        ]
        return ArmModel(stream=stream, kinematics=geometry.kinematics(errors_m), readings=readings)

    def _stream(self, rng, role, q):
        """The stream with its rows, and what its encoders add to each joint, in counts."""
        case = self._case
        time_s = np.arange(0, case.seconds, 1 / case.joint_hz)
        read_s = time_s + rng.normal(0, case.joint_jitter_ms / 1e3, len(time_s))
        position = self._sign * (sampled(self._grid_s, q, read_s) - self._zero_rad)
        stream = JointStream(
            name=f"{self.name}_{role}",
            role=role,
            arm=self.name,
            names=NAMES,
            units=("rad",) * len(NAMES),
            grippers={"gripper": Gripper(open=0.5, closed=-0.5)},
        )
        phase = rig_rng(rng, case, stream.name).random(len(NAMES))
        rows = np.round(position / case.count_rad + phase) * case.count_rad
        return (stream, np.round(time_s * 1e9).astype(np.int64), rows), phase


def _flange(joints, time_ns, rows, zero_rad):
    """The pose that an arm works out from its encoders."""
    stream = SignalStream(
        name=f"{joints.arm}_flange",
        role="state",
        arm=joints.arm,
        names=("x", "y", "z", "rx", "ry", "rz"),
        units=("m",) * 3 + ("rad",) * 3,
        frame="base",
        rotation="rotvec",
    )
    poses = link_poses(rows - zero_rad)[:, -1]
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec()
    return stream, time_ns, np.hstack([poses[:, :3, 3], turns])


def _behind_play(q, play):
    """A dead band. Each row clips the last, and two clips make one, so spans double each pass."""
    low, high, span = q - play, q + play, 1
    while span < len(q):
        low[span:], high[span:] = (end[:-span].clip(low[span:], high[span:]) for end in (low, high))
        span *= 2
    return q[0].clip(low, high)
