"""A command that is built alone is the one that the help lists."""

import pytest
import typer

from rigd.cli.main import new_app
from tests.surface.listing import commands

EVERY = typer.main.get_command(new_app()).commands


@pytest.mark.parametrize("name", EVERY)
def test_a_command_built_alone_has_the_same_options(name):
    alone = typer.main.get_command(new_app(name)).commands[name]
    assert list(commands(alone)) == list(commands(EVERY[name]))


@pytest.mark.parametrize("name", ["status", "start", "mark", "stop", "label", "show"])
def test_a_command_that_is_waited_for_builds_only_its_family(name):
    assert "export" not in typer.main.get_command(new_app(name)).commands
