import grp
import os
import stat
from pathlib import Path

import pytest
import zmq
from pydantic import ValidationError

import rigd_tap
from rigd_drivers.device import DeviceError
from rigd_drivers.tap import settings
from rigd_drivers.tap.settings import TapSettings
from tests.tap.rig import STEADY_PUBLISHER, free_tcp_endpoint, listening, publishing


def path_of(endpoint):
    return Path(endpoint.removeprefix("ipc://"))


@pytest.mark.parametrize("is_service", [False, True])
def test_both_sides_find_each_other_with_no_configuration(endpoint, monkeypatch, is_service):
    assert settings.SERVICE_SOCKET == rigd_tap._SERVICE_SOCKET
    assert settings.USER_SOCKET == rigd_tap._USER_SOCKET
    root = path_of(endpoint).parent  # Moved here, since a real rigd may run on this machine.
    service, user = f"{root}/run/tap.sock", f"{root}/user-{{uid}}/tap.sock"
    monkeypatch.setattr(settings, "SERVICE_SOCKET", service)
    monkeypatch.setattr(settings, "USER_SOCKET", user)
    if is_service:
        (root / "run").mkdir()
    moved = f"""
    import rigd_tap
    rigd_tap._SERVICE_SOCKET, rigd_tap._USER_SOCKET = {service!r}, {user!r}"""
    with publishing("", moved + STEADY_PUBLISHER), listening(None) as tap:
        tap.until(tap.readings)
        assert Path(service).is_socket() == is_service


def test_the_environment_overrides_the_file_whose_paths_start_at_its_folder(monkeypatch):
    table = TapSettings(endpoint="tap.sock")
    assert table.address(Path("/station")) == "ipc:///station/tap.sock"
    monkeypatch.setenv("RIGD_TAP", "/elsewhere/tap.sock")
    assert table.address(Path("/station")) == "ipc:///elsewhere/tap.sock"


@pytest.mark.parametrize(
    "table",
    [{"endpoint": "udp://a:1"}, {"endpoint": ""}, {"remote": "10.0.0.1"}, {"remote": "tcp://a:0"}],
)
def test_an_address_of_another_form_is_refused(table):
    with pytest.raises(ValidationError, match="tcp://ADDRESS:PORT"):
        TapSettings(**table)


def test_only_the_owner_and_the_group_may_connect(endpoint):
    with listening(endpoint, group=grp.getgrgid(os.getgid()).gr_name):
        assert stat.S_IMODE(path_of(endpoint).stat().st_mode) == 0o660
    with (
        pytest.raises(DeviceError, match="no_such_group"),
        listening(endpoint, group="no_such_group"),
    ):
        pass


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_a_second_daemon_is_refused_and_the_first_goes_on(endpoint, transport):
    endpoint = endpoint if transport == "ipc" else free_tcp_endpoint()
    with listening(endpoint) as first:
        with pytest.raises(DeviceError, match="another rigd"), listening(endpoint):
            pass
        with publishing(endpoint):
            first.until(first.readings)


def test_a_file_in_the_way_is_kept(endpoint):
    path_of(endpoint).write_text("precious")
    with pytest.raises(DeviceError, match="not a socket"), listening(endpoint):
        pass
    assert path_of(endpoint).read_text() == "precious"


def test_a_path_that_is_too_long_says_so(endpoint):
    with pytest.raises(DeviceError, match="too long"), listening(endpoint + "x" * 100):
        pass


def test_a_deleted_socket_is_noticed(tap, endpoint):
    path_of(endpoint).unlink()
    with pytest.raises(DeviceError, match="was deleted"):
        tap.until(lambda: False)
    tap.device.close()


def test_huge_and_multipart_messages_are_counted(tap, endpoint):
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.connect(endpoint)
        stranger.send(bytes(5_000_000))
        stranger.send_multipart([b"", b"two frames"])
        tap.until(lambda: len(tap.troubles()) == 2)
    assert [trouble.counter for trouble in tap.troubles()] == ["oversized", "malformed"]
