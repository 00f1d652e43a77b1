"""Stored objects carry a version and plain arrays, so they outlive the libraries that made them."""

import inspect
from typing import Any

from gpucore.values.storage.plain import from_plain, to_plain

FORMAT = 1  # 0.1.0 wrote no version, and pandas objects as they were


class Stored:
    """The base of what users pickle or save. List it before scikit-learn's classes.

    Attributes may be numbers, text, arrays, pandas indexes and frames, other `Stored` objects, and
    tuples, lists and dictionaries of those.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "client" in state:  # a connection cannot be stored
            state["client"] = None
        return {"_format": FORMAT, **to_plain(state)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format", 0)) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version}, and this gpucore "
                f"reads up to {FORMAT}. Upgrade gpucore."
            )
        state.pop("_sklearn_version", None)  # no fitted state is scikit-learn's
        # A parameter that is newer than the stored object takes its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                state.setdefault(name, parameter.default)
        vars(self).update(from_plain(state))
