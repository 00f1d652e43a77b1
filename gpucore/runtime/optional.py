"""Import the libraries that an extra installs, or say how to get them."""

from importlib import import_module
from typing import Any


def install_hint(*extras: str) -> str:
    """Give the command that installs one of these extras. The name on PyPI is someone else's."""
    commands = " or ".join(f'pip install ".[{extra}]"' for extra in extras)
    return f"In a clone of gpucore, run: {commands}"


def optional(module: str, purpose: str, *extras: str) -> Any:
    """Return the module, or raise an ImportError that starts with `purpose`."""
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {library}. {install_hint(*extras)}") from error
