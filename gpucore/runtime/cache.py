"""Numba's disk cache, keyed by every source that can end up in a function's machine code.

Numba looks only at a function's own file, though it compiles in the functions and constants that
the function uses. After an upgrade it would run old code for every callee in another file.
"""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[2]
# Compiled code sees only globals, so imports inside functions do not count.
_IMPORT = re.compile(r"^(?:from|import) (gpucore[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


class SourceKeyedCache(FunctionCache):
    """It is stale once the function's file, or any that this file leads to by imports, changes."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        digest = _digest(Path(function.__code__.co_filename))
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, digest)


class _CheckedFiles(IndexDataCacheFile):
    """Numba writes an index before the code that it lists, and takes no lock.

    A process that starts meanwhile, as a Dask worker may, would find old code or that of other
    argument types. So the code is stored with its key, and loaded only if that matches.
    """

    def __init__(self, folder: str, name: str, digest: str) -> None:
        super().__init__(folder, name, digest)
        # The version is compared before the index, which may name classes that are gone, is read.
        self._version: str = f"{self._version} {digest}"

    def save(self, key: Any, code: Any) -> None:
        super().save(key, ((self._version, key), code))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[1] if entry and entry[0] == (self._version, key) else None


@cache
def _digest(path: Path) -> str:
    reached, waiting = {path}, [path]
    while waiting:
        new = _imported_files(waiting.pop()) - reached
        reached |= new
        waiting += new
    return hashlib.sha256("\0".join(map(_text, sorted(reached))).encode()).hexdigest()


@cache
def _imported_files(path: Path) -> set[Path]:
    """Return the package's files that a file imports. An imported name may itself be a module."""
    found = set()
    for module, names in _IMPORT.findall(_text(path)):
        stem = _ROOT.joinpath(*module.split("."))
        stems = [stem]
        if stem.is_dir():
            stems += [stem / name for name in re.findall(r"\w+", names)]
        for each in stems:
            found |= set(filter(Path.is_file, [each.with_suffix(".py"), each / "__init__.py"]))
    return found


@cache
def _text(path: Path) -> str:
    return path.read_text("utf-8")
