"""Name the rows and columns of a table, and pick among them by the user's patterns."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.data.inputs.annotations import listed
from gpucore.exceptions import ParameterError
from gpucore.io.types import Options
from gpucore.runtime.messages import Parameter

Mask = NDArray[np.bool_]


def are_ids(cells: Sequence[str]) -> bool:
    """Tell whether the cells are distinct whole numbers."""
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def distinct(names: Iterable[object]) -> pd.Index:
    """Rename repeats of a name A to A.1, A.2 and so on, avoiding names that are in use."""
    result = [str(name) or "unnamed" for name in names]
    taken, repeats = set(result), Counter[str]()
    if len(taken) == len(result):
        return pd.Index(result)
    for position in np.flatnonzero(pd.Index(result).duplicated()):
        name = result[position]
        while result[position] in taken:
            repeats[name] += 1
            result[position] = f"{name}.{repeats[name]}"
        taken.add(result[position])
    return pd.Index(result)


def matching(names: Sequence[str], options: Options, option: str, kind: str) -> Mask:
    """Mark the names that an option gives, as they are or by a pattern with * and ?."""
    found = np.zeros(len(names), np.bool_)
    for pattern in getattr(options, option):
        matches = np.array([name == pattern for name in names], np.bool_)
        if not matches.any():
            match = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
            matches = np.array([match(name) is not None for name in names], np.bool_)
        if not matches.any():
            others = f"; its {kind}s are {extent(names)}. In a pattern, * stands for any text."
            raise ParameterError(f"there is no {kind} {pattern!r} for ", Parameter(option), others)
        found |= matches
    return found


def check_column(headings: Sequence[str], option: str, heading: str) -> int:
    """Return the place of the column that an option names."""
    if heading not in headings:
        problem = f"there is no column {heading!r} for "
        raise ParameterError(problem, Parameter(option), f"; there are {listed(headings, 20)}.")
    return headings.index(heading)


def wanted(names: Sequence[str], axis: str, options: Options) -> Mask:
    """Mark the rows or columns of the file that the options leave in."""
    kept = ~matching(names, options, "ignore" if axis == "columns" else "drop_rows", axis[:-1])
    if options.samples and axis != options.variables:
        kept &= matching(names, options, "samples", axis[:-1])
    return kept


def extent(names: Sequence[str] | pd.Index) -> str:
    """Give the first and last names."""
    ends = [*names[:1], *names[1:][-1:]]
    return (" to " if len(names) > 2 else " and ").join(map(repr, ends)) or "none"
