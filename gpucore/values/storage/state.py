"""Take stored values apart into dictionaries, lists and NumPy arrays, and put them together."""

import inspect
from dataclasses import fields, is_dataclass
from typing import Any

import pandas as pd

from gpucore.exceptions import ParameterError
from gpucore.values.storage import FORMAT, Stored
from gpucore.values.storage.frames import KIND, from_pandas, to_pandas
from gpucore.values.storage.tags import class_of, tag_of

TAG = "_gpucore"  # the key under which a dictionary names the type that it is the state of


def to_plain(value: Any) -> Any:
    """Replace tagged and pandas objects by dictionaries, also inside dictionaries and sequences."""
    kind = type(value)
    if kind is dict:
        return {key: to_plain(item) for key, item in value.items()}
    if kind in (list, tuple):
        return kind(map(to_plain, value))
    if isinstance(value, pd.DataFrame | pd.Index):
        return from_pandas(value)
    return value if (tag := tag_of(kind)) is None else {TAG: tag, **state_of(value)}


def from_plain(value: Any, check: bool = False) -> Any:
    """Undo `to_plain`. With `check`, refuse an object that is not consistent."""
    kind = type(value)
    if kind in (list, tuple):
        return kind(from_plain(item, check) for item in value)
    if kind is not dict:
        return value
    parts = {key: from_plain(item, check) for key, item in value.items()}
    if TAG in parts:
        return _built(parts.pop(TAG), parts, check)
    return to_pandas(parts) if KIND in parts else parts


def state_of(value: Any) -> dict[str, Any]:
    """Return the format and the plain attributes of an object."""
    if is_dataclass(value):
        state = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    else:
        state = dict(value._asdict() if hasattr(value, "_asdict") else vars(value))
    if "client" in state:  # a connection cannot be stored
        state["client"] = None
    return {"_format": FORMAT, **to_plain(state)}


def unpickle(value: Any, tag: str, state: dict[str, Any]) -> None:
    """Give an empty object the state that a pickle of any format holds."""
    check_format(state.get("_format", 0), f"This {tag}")
    _fill(value, tag, from_plain(state), check=False)


def unpickled_as(tag: str) -> type:
    """Return the class for `pickle` to use where a former format names this type."""
    kind = class_of(tag)
    if issubclass(kind, Stored | tuple):
        return kind

    class Former(kind):  # type: ignore[misc, valid-type]
        """Reads the state for a plain data class, which has no way to, and then becomes one."""

        def __setstate__(self, state: dict[str, Any]) -> None:
            object.__setattr__(self, "__class__", kind)
            unpickle(self, tag, state)

    return Former


def check_format(version: int, what: str) -> None:
    """Refuse what a later release stored."""
    if version > FORMAT:
        raise ParameterError(
            f"{what} was stored by a newer gpucore, in format {version}, and this one reads up to "
            f"format {FORMAT}. Upgrade gpucore."
        )


def _built(tag: str, state: dict[str, Any], check: bool) -> Any:
    kind = class_of(tag)
    if issubclass(kind, tuple):
        del state["_format"]
        return kind(**state)
    value = object.__new__(kind)
    _fill(value, tag, state, check)
    return value


def _fill(value: Any, tag: str, state: dict[str, Any], check: bool) -> None:
    state.pop("_sklearn_version", None)  # no fitted state is scikit-learn's
    made: list[Any] = []
    if state.pop("_format", 0) < FORMAT:
        from gpucore.values.storage.migration import upgraded  # it builds stored types itself

        state = upgraded(tag, state)
        made = [state.get("_clustering")]
    kind: Any = type(value)
    if is_dataclass(kind):
        names = state.keys() & {field.name for field in fields(value)}
        value.__init__(**{name: state[name] for name in names})
    else:
        # A parameter that is newer than the stored object takes its default.
        for name, parameter in inspect.signature(kind).parameters.items():
            if parameter.default is not parameter.empty:
                state.setdefault(name, parameter.default)
        vars(value).update(state)
    for each in (value, *made):
        if check and hasattr(type(each), "is_consistent") and not each.is_consistent():
            raise ParameterError(f"The arrays of a stored {type(each).__name__} do not agree.")
