"""The `rigd` command."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys

import typer

from rigd.cli import commands
from rigd.errors import RigdError

app = typer.Typer(
    help="Record robot demonstrations, and save only those that pass the gates.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    app.add_typer(importlib.import_module(module.name).app)


def main() -> None:
    atexit.register(gc.freeze)  # The last collections would walk every library, for 0.1 s.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a user's script.
    try:
        app()
    except RigdError as error:
        print(f"rigd: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"rigd: {where}{error.strerror or error}.", file=sys.stderr)
        sys.exit(RigdError.exit_status)
