"""The loader, on a kind of record that only these tests have."""

import subprocess
import sys
import threading
from types import ModuleType

import pytest

from rigd import plugins
from rigd.errors import RigdError
from rigd.plugins import PluginError, Plugins
from tests.plugins.packages import install


class Tool:
    def __init__(self, name):
        self.name = name


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Installs a package whose source has `Tool`, and an event `hang` that is set at the end."""
    kit = ModuleType("kit")
    kit.Tool, kit.hang = Tool, threading.Event()
    before = set(sys.modules)
    sys.modules["kit"] = kit
    monkeypatch.setattr(plugins, "BUILT_IN", "own")

    def add(name, source, **tools):
        install(tmp_path / name, name, f"from kit import Tool, hang\n{source}", tools=tools)
        monkeypatch.syspath_prepend(tmp_path / name)

    yield add
    kit.hang.set()
    for thread in threading.enumerate():
        if thread.name == "plugin":
            thread.join()
    for name in {"kit", "own", "theirs", "sound"} - before:
        sys.modules.pop(name, None)
    for cached in (plugins._entry_points, plugins._load, plugins._origin):
        cached.cache_clear()


@pytest.fixture
def add(site):
    site("own", "SAW = Tool('saw')", saw="own:SAW")
    return site


def origins(found):
    return {name: plugin.origin for name, plugin in found.plugins.items()}


def test_a_record_a_module_of_records_and_a_file_are_all_found(add, tmp_path):
    add("theirs", "A, B = Tool('awl'), Tool('bit')", tools="theirs")
    (file := tmp_path / "my tools.py").write_text("from kit import Tool\nC = Tool('clamp')")
    found = Plugins((file,)).all(Tool)
    assert origins(found) == {"saw": "own", "awl": "theirs", "bit": "theirs", "clamp": str(file)}
    assert not found.problems
    assert Plugins((file,)).one(Tool, "clamp").record.name == "clamp"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_missing_sdk", "a_missing_sdk"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("hang.wait()", "took over 0.2 s"),
        ("AWL = 'not a record'", "has no rigd.Tool"),
    ],
)
def test_one_that_does_not_load_is_named_and_hides_no_other(add, monkeypatch, source, cause):
    add("theirs", source, awl="theirs")
    add("sound", "B = Tool('bit')", bit="sound:B")
    assert Plugins().one(Tool, "bit").origin == "sound"
    assert "theirs" not in sys.modules
    if "hang" in source:
        monkeypatch.setattr(plugins, "LOAD_LIMIT_S", 0.2)
    found = Plugins().all(Tool)
    assert origins(found) == {"saw": "own", "bit": "sound"}
    (problem,) = found.problems
    assert "'awl' of theirs" in problem and cause in problem
    with pytest.raises(PluginError, match=cause):
        Plugins().one(Tool, "awl")


def test_another_cannot_take_the_place_of_rigds_own(add):
    add("theirs", "SAW = Tool('saw')", saw="theirs:SAW")
    found = Plugins().all(Tool)
    assert origins(found) == {"saw": "own"}
    assert found.problems == ["The tool 'saw' of theirs has the name of a tool of own. Rename it."]
    assert Plugins().one(Tool, "saw").origin == "own"


def test_a_misspelt_name_is_offered_the_right_one_and_the_files_that_failed(add, tmp_path):
    with pytest.raises(PluginError, match=r"Did you mean 'saw'\? The plugin .*gone\.py did not"):
        Plugins((tmp_path / "gone.py",)).one(Tool, "sow")


def test_a_file_whose_record_is_bound_to_no_name_is_not_passed_over(add, tmp_path):
    (file := tmp_path / "tools.py").write_text("from kit import Tool\nTool('clamp')")
    (problem,) = Plugins((file,)).all(Tool).problems
    assert "tools.py has no plugin" in problem


def test_an_install_that_lacks_rigds_own_is_refused(site):
    site("theirs", "A = Tool('awl')", awl="theirs:A")
    with pytest.raises(RigdError, match="Install rigd again"):
        Plugins().all(Tool)


def test_an_error_in_a_plugins_code_names_it(add):
    saw = Plugins().one(Tool, "saw")
    with pytest.raises(PluginError, match=r"'saw' of own failed \(KeyError"), saw.named_in_errors():
        raise KeyError
    with pytest.raises(KeyError), saw.named_in_errors(KeyError):
        raise KeyError


def test_plugins_are_found_beside_the_backport_that_dask_imports():
    pytest.importorskip("importlib_metadata", reason="comes with Dask, in the extra `fleet`")
    program = (
        "import importlib_metadata, rigd.plugins;"
        "print(rigd.plugins.Plugins().one(rigd.Driver, 'sim'))"
    )
    told = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert told == "driver 'sim' of rigd\n"
