"""Prepare new samples with the figures of a fit, so that none depends on the others."""

from typing import Any

import numpy as np

from gpucore.data.inputs.tables import Table
from gpucore.data.preparation.covariates import Covariates
from gpucore.data.preparation.matrices import observed_flags
from gpucore.data.preparation.recipe import Recipe
from gpucore.exceptions import ParameterError, PreparationWarning, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Message, Parameter


class Replay:
    """A recipe's steps for a table that holds the fitted variables `present`."""

    def __init__(self, recipe: Recipe, table: Table, present: Ids, covariates: Any) -> None:
        self._recipe, self._factors = recipe, recipe.factors(table, present)
        design = np.empty((len(self._factors), 0))
        if recipe.known is not None:
            design = _design(recipe.known, table, covariates)
        elif covariates is not None:
            raise ParameterError("The fit had no ", Parameter("covariates"), " to adjust for.")
        self._weights, self._design = recipe.design(self._factors, design)

    def normalised(self, values: Any) -> Any:
        """Divide some columns by the size factors and take logarithms, if the fit did."""
        return self._recipe.normalised(values, self._factors)

    def adjusted(self, block: Floats, variables: Ids) -> Floats:
        """Weight dense columns and subtract their fitted trends, if the fit did."""
        mixing, trend = self._recipe.mixing, self._recipe.trend
        if mixing is None or trend is None:
            return block
        return block * self._weights[:, None] - (self._design @ mixing) @ trend[variables].T


def _design(known: Covariates, table: Table, covariates: Any) -> Floats:
    observed = observed_flags(table.values)
    if covariates is not None:
        return known.design(known.read(covariates, table, observed))
    frame = known.recalled(table.values)
    if count := int((frame.isna().any(axis=1) & observed).sum()):
        said = f"The fit adjusted for {list(known.names)}, which {count:,} new sample(s) lack. "
        advice = " to adjust them too; they are scored as if theirs were average."
        warn(Message(said, "Pass ", Parameter("covariates"), advice), PreparationWarning)
    return known.design(frame)
