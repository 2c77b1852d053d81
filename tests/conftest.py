import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.leaks"]

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The camera SDKs phone home and scan the network on import unless these are set first.
os.environ.update(
    DEPTHAI_TELEMETRY="0",
    DEPTHAI_DISABLE_CRASHDUMP_COLLECTION="1",
    DEPTHAI_DISABLE_FEEDBACK="1",
    DEPTHAI_DISABLE_STARTUP_NOTIFICATIONS="1",
    DEPTHAI_AUTOCALIBRATION="OFF",
    DEPTHAI_PROTOCOL="usb",
    RS2_RUM_CLOUD_ENABLED="0",
    AWS_EC2_METADATA_DISABLED="true",
)
os.environ.pop("RIGD_CONFIG", None)
os.environ.pop("RIGD_CONSOLE_TOKEN", None)
os.environ.pop("RIGD_TAP", None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the recordings in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session", autouse=True)
def _state_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def _s3_server(tmp_path_factory):
    if not (shutil.which("weed") and find_spec("boto3")):
        yield None
        return
    from tests.fleet.servers import seaweedfs

    with seaweedfs(tmp_path_factory.mktemp("s3")) as when_ready:
        yield when_ready


@pytest.fixture(scope="session", autouse=True)
def _s3_server_starts_first(request):
    """It takes no large object in its first 20 s, which other tests can fill."""
    if any("s3" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("_s3_server")


@pytest.fixture(scope="session")
def s3(_s3_server):
    return _s3_server() if _s3_server else pytest.skip("needs boto3 and SeaweedFS's `weed`")


def pytest_sessionfinish(session):
    """CI has every program and recording, so a skip there hides a test."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_main = not hasattr(session.config, "workerinput")
    if os.environ.get("RIGD_NO_SKIPS") and is_main and reporter.stats.get("skipped"):
        print("\nRIGD_NO_SKIPS is set, and tests were skipped.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
