"""Save results as a NumPy archive, which loads without running any code from the file.

The archive holds `.npy` arrays of numbers, and a JSON outline with everything else. Loading can
only fill in the types that `tags` lists.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.runtime.memory import require_memory
from gpucore.values.storage import FORMAT
from gpucore.values.storage.state import TAG, check_format, from_plain, to_plain
from gpucore.values.storage.tags import FORMER_TAGS, class_of

_OUTLINE = "gpucore"


def save(value: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, `Clustering`, graph, forest or sweep to a file, whole or not at all.

    Examples
    --------
    >>> import gpucore, tempfile
    >>> graph = gpucore.Graph.from_edges([0, 1], [1, 2], [0.5, 0.25])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(graph, f"{folder}/graph.npz")
    ...     gpucore.load(f"{folder}/graph.npz")
    Graph(n_nodes=3, n_edges=2)
    """
    arrays: dict[str, Any] = {}
    outline = json.dumps({"format": FORMAT, "value": _outline(to_plain(value), arrays)})
    arrays[_OUTLINE] = np.frombuffer(outline.encode(), np.uint8)
    path = Path(path).expanduser()
    with tempfile.TemporaryDirectory(prefix=".gpucore-", dir=path.parent) as folder:
        np.savez(draft := Path(folder, "draft.npz"), **arrays)
        os.replace(draft, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Return what `save` wrote. Unlike unpickling, this runs no code from the file.

    Examples
    --------
    >>> import gpucore, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpucore.save(gpucore.Clustering.of([0, 0, -1]), f"{folder}/labels.npz")
    ...     load(f"{folder}/labels.npz").labels.tolist()
    [0, 0, -1]
    """
    with Path(path).expanduser().open("rb") as file:
        with _blaming(path):
            arrays: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
            size = sum(member.file_size for member in arrays.zip.infolist())
        require_memory(size, f"Loading {path}")
        with _blaming(path):
            outline = json.loads(arrays[_OUTLINE].tobytes())
            version = int(outline["format"])
        check_format(version, str(path))
        with _blaming(path):
            return from_plain(_filled(outline["value"], arrays), check=True)


@contextmanager
def _blaming(path: object) -> Iterator[None]:
    """Damage can surface as nearly any error of zipfile, json, NumPy or pandas."""
    try:
        yield
    except Exception as error:
        raise ParameterError(f"{path} is damaged, or was not written by gpucore.save.") from error


def _outline(value: Any, arrays: dict[str, Any]) -> Any:
    """Return a JSON scalar, or a list that starts with the kind of value."""

    def each(items: Any) -> list[Any]:
        return [item if type(item) is str else _outline(item, arrays) for item in items]

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", value.shape, each(value.ravel())]
    if isinstance(value, np.ndarray | np.generic):
        arrays[key := str(len(arrays))] = value
        return ["array", key, isinstance(value, np.generic)]
    if kind in (list, tuple, dict):
        return [kind.__name__, each(value.items() if kind is dict else value)]
    if isinstance(value, date):
        return ["datetime" if isinstance(value, datetime) else "date", value.isoformat()]
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # as a `random_state`: the fit has moved it on, so it repeats nothing
    raise ParameterError(f"gpucore.save cannot store a {kind.__name__}.")


def _filled(outline: Any, arrays: Any) -> Any:
    def each(items: Any) -> list[Any]:
        return [_filled(item, arrays) for item in items]

    match outline:
        case ["objects", shape, items]:
            return np.fromiter(each(items), object, len(items)).reshape(shape)
        case ["array", key, is_scalar]:
            return arrays[key][()] if is_scalar else arrays[key]
        case ["list" | "tuple" | "dict" as name, items]:
            return {"list": list, "tuple": tuple, "dict": dict}[name](each(items))
        case ["date" | "datetime" as name, text]:
            return (date if name == "date" else datetime).fromisoformat(text)
        case ["class", module, name, state]:  # format 1
            tag, state = FORMER_TAGS[f"{module}.{name}"], _filled(state, arrays)
            return class_of(tag)(*state) if isinstance(state, tuple) else {TAG: tag, **state}
        case list() | dict():
            raise TypeError("The outline holds an unknown kind of value.")
    return outline
