"""Installing into a folder. tests/lanes/systemd does it on a running system."""

import getpass
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from rigd.config.station import station_from
from rigd.errors import RefusedError, RigdError
from rigd.setup.service import access, plan

PAIR = {"driver": "feetech", "leader": {"serial": "a"}, "follower": {"serial": "b"}}
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def station_at(folder, **table):
    return station_from(table, Path(folder) / "station.toml")


def change_files(steps):
    for step in steps:
        if not step.description.startswith(("run", "give")):
            step.carry_out()


def shown(steps):
    return "\n".join(step.description for step in steps)


def files_in(root):
    return {path for path in root.rglob("*") if not path.is_dir()}


def verify(folder):
    """It exits with 0 on a misspelt key, so only silence will do."""
    units = [unit for unit in folder.glob("rigd*") if unit.is_file()]
    assert len(units) == 7
    run = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    return run.stdout + run.stderr


@needs_systemd
def test_systemd_has_nothing_to_say_about_the_units(tmp_path):
    assert verify(plan.SOURCE) == ""
    station = station_at("/srv/bänk 100% $HOME's", offload={"to": "/mnt/our nas"})
    change_files(plan.install(station, tmp_path))
    assert verify(tmp_path / plan.UNITS) == ""
    with (tmp_path / plan.STATION_FILES[1]).open("a") as drop_in:
        drop_in.write("ProtectSistem=yes\n")
    assert "ProtectSistem" in verify(tmp_path / plan.UNITS)


def test_what_is_shown_is_what_changes_and_it_can_be_undone(tmp_path):
    steps = plan.install(station_at("/srv/a"), tmp_path)
    created = {Path(line[7:]) for line in shown(steps).splitlines() if line.startswith("create")}
    assert not files_in(tmp_path)
    change_files(steps)
    assert files_in(tmp_path) == created
    token = tmp_path / plan.TOKEN_FILE
    assert stat.S_IMODE(token.stat().st_mode) == 0o640
    assert token.read_text().split("=")[-1].strip() not in shown(steps)

    again = plan.install(station_at("/srv/a"), tmp_path)
    assert {step.description.split()[0] for step in again} == {"run", "give"}
    assert '+ReadWritePaths="/srv/b"' in shown(plan.install(station_at("/srv/b"), tmp_path))

    override = tmp_path / plan.DROP_INS[0] / "override.conf"
    override.write_text("[Service]\n")
    change_files(plan.uninstall(tmp_path))
    assert (files_in(tmp_path), plan.uninstall(tmp_path)) == ({override}, [])


def test_a_unit_of_the_owners_is_neither_replaced_nor_removed(tmp_path):
    plan._write(tmp_path / plan.UNITS / "rigd.service", "[Unit]\n").carry_out()
    with pytest.raises(RigdError, match="rigd did not write it"):
        plan.install(station_at("/srv/a"), tmp_path)
    assert plan.uninstall(tmp_path) == []


def test_only_arms_that_may_move_are_driven_and_none_is_restarted(tmp_path):
    wants = tmp_path / plan.UNITS / "multi-user.target.wants"
    wants.mkdir(parents=True)
    (wants / "rigd-teleop@right.service").symlink_to("../rigd-teleop@.service")
    teleop = {"left": PAIR | {"allow_motion": True}, "right": PAIR}
    steps = plan.install(station_at("/srv/a", teleop=teleop), tmp_path)
    commands = [line.split()[1:] for line in shown(steps).splitlines() if line.startswith("run")]
    for arm, verbs in (("left", ["enable", "start"]), ("right", ["disable"])):
        assert [c[1] for c in commands if f"rigd-teleop@{arm}.service" in c] == verbs


def test_a_path_cannot_add_a_line_to_a_unit(tmp_path):
    with pytest.raises(RigdError, match="Rename it"):
        plan.install(station_at("/srv/a\nUser=root"), tmp_path)


def test_a_command_that_fails_says_where_to_look():
    with pytest.raises(RefusedError, match="journalctl"):
        plan._run(sys.executable, "-c", "exit(1)").carry_out()


def test_the_store_is_shared_with_the_group_whatever_a_members_umask(tmp_path):
    store, outside = tmp_path / "store", tmp_path / "outside"
    plan._write(store / "labels/log", "").carry_out()
    plan._write(outside, "").carry_out()
    (store / "link").symlink_to(outside)
    access.share(store, os.getuid(), os.getgid())
    subprocess.run(["touch", store / "labels/new"], umask=0o022, check=True)
    paths = (store, store / "labels/log", store / "labels/new", outside)
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o2770, 0o660, 0o660, 0o644]


@pytest.mark.parametrize(
    ("store", "complaint"),
    [
        ("/", "a folder of its own"),
        (str(Path(sys.prefix).parent), "a folder of its own"),
        ("~/store", "Write the path out"),
        ("/tmp/store", "cannot see into /tmp. Move the station"),
    ],
)
def test_a_store_that_the_service_cannot_have_is_named(store, complaint):
    assert complaint in " ".join(access.obstacles(station_at("/srv/a", store=store)))


def test_a_plugin_file_that_the_service_cannot_read_is_named(tmp_path):
    (private := tmp_path / "private.py").touch(0o600)
    station = station_at("/srv/a", plugins=[str(private), "gone.py", "~/mine.py"])
    said = " ".join(access.obstacles(station))
    assert "Put the plugin private.py in the store, or let everyone read it." in said
    assert "no plugin file at /srv/a/gone.py" in said
    assert "Write the path out" in said


def test_installing_runs_no_plugin_file_but_refuses_a_misspelt_driver(tmp_path):
    (tmp_path / "mine.py").write_text("open(__file__ + '.ran', 'w').close()")
    tables = '[signals.force]\ndriver = "mine"\n[gates.mine]\neffect = "flag"'
    (tmp_path / "station.toml").write_text(f'plugins = ["mine.py"]\n{tables}')
    assert access.station_to_install(tmp_path).plugins == ["mine.py"]
    assert not (tmp_path / "mine.py.ran").exists()
    (tmp_path / "station.toml").write_text('[cameras.top]\ndriver = "uvk"')
    with pytest.raises(RigdError, match="Did you mean 'uvc'"):
        access.station_to_install(tmp_path)


def test_a_closed_folder_on_the_way_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "PRIVATE_FOLDERS", ())
    assert access.barrier_to(Path("/usr/bin/env"), tmp_path) is None
    assert access.barrier_to(tmp_path / "a", Path("/srv/a")) in (tmp_path, *tmp_path.parents)


def test_a_buckets_keys_in_the_store_are_not_shared(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "USER", getpass.getuser())
    station = station_at(str(tmp_path), offload={"credentials_file": "keys"})
    (step,) = (s for s in plan.install(station, tmp_path / "root") if "give " in s.description)
    plan._write(tmp_path / "keys", "", umask=0o077).carry_out()
    step.carry_out()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o2770
    assert stat.S_IMODE((tmp_path / "keys").stat().st_mode) == 0o600


def test_the_file_for_a_buckets_keys_is_private_from_the_start_and_made_so_again(tmp_path):
    keys = tmp_path / plan.KEYS_FILE
    change_files(plan.install(station_at("/srv/a"), tmp_path))
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    keys.write_text(f"{keys.read_text()}AWS_SECRET_ACCESS_KEY=hush\n")
    keys.chmod(0o644)
    steps = plan.install(station_at("/srv/a"), tmp_path)
    assert f"close  {keys}" in shown(steps) and "hush" not in shown(steps)
    change_files([*steps, *plan.uninstall(tmp_path)])
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600 and "hush" in keys.read_text()


def test_the_consoles_address_has_the_services_token_and_port(tmp_path):
    settings = (
        'RIGD_CONSOLE_TOKEN="a b&c"\nRIGD_CONSOLE_OPTIONS=--port 9000\n#RIGD_CONSOLE_TOKEN=old'
    )
    plan._write(tmp_path / plan.TOKEN_FILE, settings).carry_out()
    assert plan.console_address(tmp_path) == "http://127.0.0.1:9000/?token=a+b%26c"
