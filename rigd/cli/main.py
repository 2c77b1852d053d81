"""The `rigd` command."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys

import typer

from rigd.cli import commands
from rigd.errors import RigdError
from rigd_drivers.files import MOST_PIXELS

# The modules that hold several commands. Any other has its command's name.
FAMILIES = {
    **dict.fromkeys(("start", "card", "mark", "stop"), "take"),
    **dict.fromkeys(("show", "label", "restore", "verify"), "episodes"),
}


def new_app(command: str | None = None) -> typer.Typer:
    """Builds the commands. That is slow, so given a command's name it builds only its family."""
    app = typer.Typer(
        help="Record robot demonstrations, and save only those that pass the gates.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    families = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    family = FAMILIES.get(command or "", command)
    for name in [family] if family in families else families:
        app.add_typer(importlib.import_module(f"{commands.__name__}.{name}").app)
    return app


def main() -> None:
    atexit.register(gc.freeze)  # The last collections would walk every library, for 0.1 s.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MOST_PIXELS))  # Read as it loads.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a user's script.
    try:
        new_app(*sys.argv[1:2])()
    except RigdError as error:
        print(f"rigd: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"rigd: {where}{error.strerror or error}.", file=sys.stderr)
        sys.exit(RigdError.exit_status)
