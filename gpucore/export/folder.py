"""Replace the results in a folder all together, and never touch any other file there.

A manifest lists each result with its checksum. A file counts as gpucore's own only while it
matches, so one that the user wrote or edited is neither overwritten nor deleted.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MANIFEST = "gpucore.json"


def check_folder(folder: Path, names: Collection[str], *inputs: Path | None) -> list[str]:
    """Raise OSError unless `names` can be written safely; return the earlier results to replace.

    `inputs` are the files read, which are never replaced even if an earlier run wrote them.
    """
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise NotADirectoryError(f"{existing} is not a folder, so the results cannot go there.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise PermissionError(f"There is no permission to write in {existing}.")
    own = _own_files(folder)
    for source in filter(os.path.exists, filter(None, inputs)):
        own = [name for name in own if not source.samefile(folder / name)]
    for name in (*names, MANIFEST):
        if os.path.lexists(folder / name) and name not in own:
            raise FileExistsError(
                f"{folder / name} is in the way: it is an input, was edited, or is not a result "
                "of gpucore. Move it, or choose another folder. Nothing was changed."
            )
    return own


@contextmanager
def replacing(folder: Path, record: dict[str, Any], *inputs: Path | None) -> Iterator[Path]:
    """Yield an empty folder to write in. On success its files replace the earlier results.

    On any exception the earlier results stay, or are put back. The manifest holds `record` too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=".gpucore-", dir=folder))
    new, old = work / "new", work / "old"
    is_done = False
    try:
        new.mkdir()
        old.mkdir()
        yield new
        files = {path.name: _checksum(path) for path in sorted(new.iterdir())}
        manifest = json.dumps({**record, "sha256": files}, indent=2, default=str)
        (new / MANIFEST).write_text(manifest + "\n")
        _swap(folder, new, [MANIFEST, *files], old, check_folder(folder, files, *inputs))
        is_done = True
    finally:
        if is_done or not any(old.glob("*")):  # never the only copy of an earlier result
            shutil.rmtree(work, ignore_errors=True)


def _swap(folder: Path, new: Path, names: list[str], old: Path, earlier: list[str]) -> None:
    """Take the manifest out last and put it in first, so it lists whatever a killed run leaves."""
    try:
        for name in earlier:
            os.replace(folder / name, old / name)
        for name in names:
            os.replace(new / name, folder / name)
    except BaseException:
        for name in names:
            if not (new / name).exists():
                (folder / name).unlink()
        for path in list(old.iterdir()):
            os.replace(path, folder / path.name)
        raise


def _own_files(folder: Path) -> list[str]:
    """Return the unchanged results of the last run, and then its manifest."""
    files = [path for path in folder.glob("*") if path.is_file() and not path.is_symlink()]
    if folder / MANIFEST not in files:
        return []
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes())["sha256"])
    except (ValueError, KeyError, TypeError):
        return []
    own = [path for path in files if path.name in listed and listed[path.name] == _checksum(path)]
    return [*(path.name for path in own), MANIFEST]


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
