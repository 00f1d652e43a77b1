"""What every reader shares: opening a file, naming it in errors, and optional libraries."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import IO

PathLike = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Yield the path, and turn faults in the file's content into a ValueError that names it."""
    path = Path(path).expanduser()
    path.stat()  # a missing file is reported before anything that is wrong with the options
    try:
        yield path
    except UnicodeError as error:
        raise ValueError(
            f"{path}: this is not text in the expected encoding ({error}). Save it as UTF-8, or "
            "give its encoding, such as 'cp1252' or 'utf-16'."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: the file is damaged or cut short ({error}).") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def open_text(path: Path, encoding: str = "utf-8-sig", errors: str = "strict") -> IO[str]:
    """Open a text file with any line ending, unpacking it if its name ends in .gz."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, errors=errors)
    return open(path, encoding=encoding, errors=errors)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module}. In a clone of gpucore, run: pip install ".[{extra}]"'
        ) from error
