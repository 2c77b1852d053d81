"""Coverage-guided fuzzing of all that the servo driver reads: replies, registers and files."""

import math
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rigd_drivers.servos"]):
    from rigd_drivers.servos.arm import ServoArm
    from rigd_drivers.servos.bus import MissedReply
    from rigd_drivers.servos.calibration import from_offsets, read_calibration
    from rigd_drivers.servos.identify import FAMILIES
    from rigd_drivers.servos.settings import ServoSettings

from rigd_drivers.device import DeviceError
from tests.servos.arms import FOLLOWER, OLD_FILE, save
from tests.servos.chain import Chain, Dxl, Sts
from tests.servos.simulated import bus_on

IDS = (1, 2)
CALIBRATION = from_offsets(ServoSettings(driver="dynamixel", path="port", joint_ids=IDS))
FOLDER = tempfile.TemporaryDirectory()


def scan_bytes(chain, data):
    """Whatever is accepted is really there, as the emulator would have framed it."""
    replies, stray_bytes = FAMILIES[chain.driver].scan(data)
    assert 0 <= stray_bytes <= len(data)
    for reply in replies:
        badly_stuffed = b"\xff\xfd" in reply.data and not chain.is_feetech
        assert badly_stuffed or chain.framing.reply(*reply) in data


def poll_through_noise(chain, data):
    """Each answer is replaced, wrapped in noise, delayed, or holds arbitrary registers."""
    source = atheris.FuzzedDataProvider(data)

    def noise():
        return source.ConsumeBytes(source.ConsumeIntInRange(0, 80))

    def scramble(answer):
        for servo in chain.servos:
            servo.flags = source.ConsumeIntInRange(0, 255)
        replies = FAMILIES[chain.driver].scan(answer)[0]
        return b"".join(
            chain.framing.reply(r.servo_id, r.flags, (noise() + r.data)[: len(r.data)])
            for r in replies
        )

    choices = [0.0, 0.0, 0.03, 0.3, scramble, lambda _: noise(), lambda a: noise() + a + noise()]
    chain.mishaps.extend(source.PickValueInList(choices) for _ in range(8))
    with suppress(DeviceError):
        arm = ServoArm(bus_on(chain), CALIBRATION, "")
        arm.describe("arm", "state", 100).model_dump_json()
        for _ in range(8):
            with suppress(MissedReply):
                poll = arm.poll()
                assert poll.request_ns <= poll.host_ns
                assert len(poll.position) == len(IDS) and all(map(math.isfinite, poll.position))


def read_file(chain, data):
    file = Path(FOLDER.name, "arm.json")
    file.write_bytes(data)
    with suppress(DeviceError):
        for joint in read_calibration(file, chain.driver).joints:
            assert joint.counts(joint.radians(1000)) == 1000


TARGETS = (scan_bytes, poll_through_noise, read_file)


def check(data):
    if data:
        target, family = divmod(data[0] % (2 * len(TARGETS)), 2)
        TARGETS[target](Chain((Sts, Dxl)[family](servo_id) for servo_id in IDS), data[1:])


def write_seeds(corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    for family, kind in enumerate((Sts, Dxl)):
        packet = Chain([kind(1)]).framing.reply(1, 0, b"\xff\xff\xfd\x07")
        file = save((FOLLOWER, OLD_FILE)[family], Path(FOLDER.name, "seed.json")).read_bytes()
        for target, seed in enumerate((2 * packet, bytes(64), file)):
            first = 2 * target + family
            (corpus / f"seed{first}").write_bytes(bytes([first]) + seed)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
