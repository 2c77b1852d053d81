"""The libraries that only a fleet needs."""

import importlib.util

from rigd.errors import RigdError


def require(module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise RigdError(
            f"{purpose} needs {module}. In rigd's source folder, run: pip install '.[fleet]'"
        )
