"""Save results as a NumPy archive, which loads without running any code from the file.

The archive holds `.npy` arrays of numbers, and a JSON outline with everything else. Loading can
only fill in gpucore's own `Stored` classes, data classes and named tuples.
"""

import json
import os
import tempfile
import zipfile
from dataclasses import is_dataclass
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpucore.values.storage import FORMAT, Stored
from gpucore.values.storage.plain import from_plain, to_plain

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
    try:
        with (
            Path(path).expanduser().open("rb") as file,
            np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays,
        ):
            outline = json.loads(arrays[_OUTLINE].tobytes())
            if outline["format"] > FORMAT:
                raise ValueError(f"{path} was saved by a newer gpucore. Upgrade gpucore.")
            return from_plain(_filled(outline["value"], arrays))
    except (zipfile.BadZipFile, KeyError, AttributeError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or was not written by gpucore.save.") from error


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
    if _is_storable(kind):
        get_state: Any = kind.__getstate__ if isinstance(value, Stored) else Stored.__getstate__
        state = to_plain(tuple(value)) if isinstance(value, tuple) else get_state(value)
        return ["class", kind.__module__, kind.__name__, _outline(state, arrays)]
    raise TypeError(f"gpucore.save cannot store a {kind.__name__}.")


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
        case ["class", module, name, state] if _is_ours(module):
            return _instance(getattr(import_module(module), name), _filled(state, arrays))
        case list():
            raise TypeError(outline[:3])
    return outline


def _instance(kind: Any, state: Any) -> Any:
    if not _is_storable(kind):
        raise TypeError(kind)
    if issubclass(kind, tuple):
        return kind(*from_plain(state))
    value = object.__new__(kind)
    Stored.__setstate__(value, state)
    return value


def _is_ours(module: str) -> bool:
    return module.startswith("gpucore.") and "__" not in module


def _is_storable(kind: type) -> bool:
    return (issubclass(kind, Stored | tuple) or is_dataclass(kind)) and _is_ours(kind.__module__)
