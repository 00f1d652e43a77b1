"""The rule for edges that hold lengths, where lower is closer, in files, frames and graphs."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gpucore.data.inputs.headings import any_of, key
from gpucore.data.inputs.parameters import check_number
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

DISTANCES = any_of(
    r"dist(ances?)?|len(gth)?|cost|dissimilarity|divergence|k?m|met(er|re)s|miles|duration"
    r"|(travel )time|[pqe] val(ue)?|p adj|fdr|rank"
)
_LEAST_WEIGHT = 1e-4  # as in the paper, so that the longest roads still connect


def check_max_length(max_length: float) -> None:
    """Require a positive, finite length."""
    check_number("max_length", max_length)
    if max_length <= 0:
        raise ParameterError(Parameter("max_length"), f" must be above 0, got {max_length!r}.")


def lengths_to_weights(lengths: Floats, max_length: float) -> Floats:
    """Overwrite road lengths with their weights, and return them."""
    np.subtract(max_length, lengths, out=lengths)
    lengths /= max_length
    return np.maximum(lengths, _LEAST_WEIGHT, out=lengths)


def refuse_lengths(heading: Any, advice: object) -> None:
    """Refuse to read a column as similarities if its heading says that lower is closer."""
    if DISTANCES.search(key(str(heading))):
        raise ParameterError(
            f"lower is closer in column {heading!r}, but a weight is a similarity. To weigh edges "
            "by 1 - value / L, give L as ",
            Parameter("max_length"),
            ". ",
            advice,
        )


def weight_heading(
    headings: Collection[Any], weight: Any, max_length: float | None, advice: object
) -> Any:
    """Return the heading to read, given the parameters of `Graph.from_frame`. It may be absent."""
    lengths = [heading for heading in headings if DISTANCES.fullmatch(key(str(heading)))]
    is_default = weight == "weight"
    if max_length is None:
        if weight in headings:
            refuse_lengths(weight, advice)
        elif is_default and lengths:
            refuse_lengths(lengths[0], advice)
        return weight
    check_max_length(max_length)
    named = lengths if is_default and lengths else [weight]
    if len(named) > 1 or named[0] not in headings:
        raise ParameterError(
            Parameter("max_length"),
            f" needs one column of lengths, and the edges have {list(headings)}. Name it as ",
            Parameter("weight"),
            ".",
        )
    return named[0]


def weighed(values: Any, max_length: float | None) -> Any:
    """Return a host or device vector as it is, or with `max_length` the weights of its lengths."""
    if max_length is None:
        return values
    if not (is_valid := values >= 0).all():
        edge = int(is_valid.argmin())
        raise ParameterError(f"Edge {edge} has length {values[edge]}. Lengths must be >= 0.")
    return lengths_to_weights(values.astype(np.float64), max_length)
