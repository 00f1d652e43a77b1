"""What a similarity is: how it transforms a column, and what it does with a sign."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from gpucore.data.inputs.matrices import dense, runs, stored, with_stored
from gpucore.data.inputs.parameters import check_choice, check_flag
from gpucore.data.measures import transforms
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.messages import Parameter


@dataclass(frozen=True)
class Measure(ABC):
    """A correlation r of transformed columns. A pair weighs |r|, or max(r, 0) if `signed`."""

    signed: bool = False

    name: ClassVar[str]
    is_linear: ClassVar[bool] = False  # the transform changes nothing, so one sample can sway r
    is_centred: ClassVar[bool] = True  # adding a number to a column changes no r

    @abstractmethod
    def transform(self, block: Floats, count: Ids) -> Flags:
        """Transform each row's `count` observed values in place; return the rows to be centred."""

    def transform_observed(self, block: Floats) -> None:
        """Like `transform`, for rows whose values have not been counted."""
        self.transform(block, np.sum(block == block, axis=1, dtype=np.int32))

    def transformed(self, values: Any) -> Any:
        """Return a float64 copy of a host table after the transform, shifted so that zeros stay 0.

        Sparse values are CSC, and stay so.
        """
        if self.is_linear:
            return with_stored(values, stored(values).astype(np.float64, order="C"))
        blocks = (self._transformed(dense(values[:, part])) for part in runs(*values.shape))
        if sparse.issparse(values):
            return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
        return np.hstack(list(blocks))

    def _transformed(self, values: Floats) -> Floats:
        block = np.ascontiguousarray(values.T)
        is_zero = block == 0
        self.transform_observed(block)
        image_of_zero = block[np.arange(len(block)), is_zero.argmax(axis=1)]
        return block.T - np.where(is_zero.any(axis=1), image_of_zero, 0)

    def weigh(self, r: Any) -> Any:
        """Turn correlations into weights. NaN stays."""
        return np.maximum(r, 0.0) if self.signed else np.abs(r)


class Pearson(Measure):
    """The values as they are."""

    name = "pearson"
    is_linear = True

    def transform(self, block: Floats, count: Ids) -> Flags:
        return np.ones(len(block), np.bool_)


class Spearman(Measure):
    """Average ranks."""

    name = "spearman"

    def transform(self, block: Floats, count: Ids) -> Flags:
        transforms.rank(block, np.argsort(block, axis=1), count)
        return np.ones(len(block), np.bool_)


class Bicor(Measure):
    """Tukey's biweight about the median. A column without a MAD is treated as Pearson does."""

    name = "bicor"

    def transform(self, block: Floats, count: Ids) -> Flags:
        return transforms.biweight(block, count)


class Cosine(Measure):
    """The values as they are, and not centred. Only a column of zeros has no direction."""

    name = "cosine"
    is_linear = True
    is_centred = False

    def transform(self, block: Floats, count: Ids) -> Flags:
        return np.zeros(len(block), np.bool_)


MEASURES: dict[str, Any] = {kind.name: kind for kind in (Pearson, Spearman, Bicor, Cosine)}
# The measures whose level by chance is known, as every test of significance needs.
CORRELATIONS = tuple(name for name, kind in MEASURES.items() if kind.is_centred)


def get_measure(similarity: str, signed: bool = False) -> Measure:
    """Return the measure that these parameters name."""
    check_choice("similarity", similarity, MEASURES)
    check_flag("signed", signed)
    return MEASURES[similarity](bool(signed))


def check_correlation(similarity: Any) -> None:
    """Require a centred measure, as modules, eigengenes and p-values do."""
    if isinstance(similarity, str) and similarity == Cosine.name:
        raise ParameterError(
            Parameter("similarity", Cosine.name),
            " does not centre the values, but modules, eigengenes and p-values rest on "
            "correlations. ",
            Parameter("similarity", Pearson.name),
            " is the cosine of the centred values.",
        )
    check_choice("similarity", similarity, CORRELATIONS)
