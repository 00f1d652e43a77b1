"""What a fit learnt of its samples, which is enough to prepare other samples alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucore.data.inputs.arrays import array_module
from gpucore.data.inputs.matrices import along_rows, column_counts, dense, stored, with_stored
from gpucore.data.inputs.tables import Table, describe
from gpucore.data.measures import Measure, Pearson
from gpucore.data.samples.covariates import Covariates
from gpucore.data.samples.depth import DepthCurves, Sizes, rounded
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

# Log counts are rounded to a step, so that every kind of hardware holds the same values. Those of
# cells become 7-bit codes, whose products add up exactly. Either step is far below counting noise.
FINE_STEP, CELL_STEP = 2.0**-12, 2.0**-4
TOP_CODE = 127  # a code fits both a signed and an unsigned byte


@dataclass(frozen=True, eq=False, repr=False)
class SampleModel:
    """What a fit did to the data before correlating it. `str` of it says so in words.

    The steps are: divide by size factors, take logarithms, and adjust. To adjust is to apply the
    measure's transform and subtract each column's fit on the covariates. Ranks come first because
    the ranks of adjusted zeros would be those of the covariates.
    """

    normalize: str  # "counts", "log" or "none"
    measure: Measure
    known: Covariates | None = None
    sizes: Sizes | None = None
    curves: DepthCurves | None = None
    unit: tuple[float, bool] = (1.0, True)  # of the logarithm, and whether 1 is added first
    n_empty: int = 0  # samples without a count
    mixing: Floats | None = None  # from the design to an orthonormal basis, if it adjusts
    trend: Floats | None = None  # each variable's coefficients on that basis
    step: float = 0.0  # to which logarithms are rounded; 0 for none
    is_shallow: bool = False  # counts are mostly under ten, as those of cells
    zeros_are_gaps: bool = False
    n_rare: int = 0  # variables that were set aside

    @property
    def covariates(self) -> tuple[Any, ...]:
        """The names of the covariates that were removed."""
        return () if self.known is None else self.known.names

    @property
    def final_measure(self) -> Measure:
        """The measure to apply to the prepared columns."""
        is_adjusted = self.known is not None or self.mixing is not None
        return Pearson(self.measure.signed) if is_adjusted else self.measure

    def is_for(self, n_variables: int) -> bool:
        """Tell whether the arrays have the shapes that so many variables need."""
        if self.sizes is not None and not (
            self.sizes.weights.shape == self.sizes.rates.shape == (n_variables,)
        ):
            return False
        if self.mixing is None or self.trend is None:
            return True
        return self.trend.shape == (n_variables, self.mixing.shape[1])

    def with_gaps(self, values: Any) -> Any:
        """Return the values with NaN for what was not measured."""
        if not self.zeros_are_gaps:
            return values
        values = dense(values)
        values[values == 0] = np.nan
        return values

    def factors(self, table: Table, variables: Any = slice(None)) -> Floats:
        """Return the size factors of a table that holds these variables; 1 unless it is counts."""
        if self.normalize != "none":
            require_amounts(table, self.normalize)
        if self.sizes is None:
            return np.ones(table.values.shape[0])
        factors = self.sizes.factors(table.values, variables)
        return rounded(factors) if self.step else factors

    def normalised(self, values: Any, factors: Floats) -> Any:
        """Return any columns after the first two steps. Sparse ones, CSR or CSC, stay so."""
        if self.normalize == "none":
            return values
        unit, adds_one = self.unit
        xp, entries = array_module(values), stored(values).astype(np.float64, order="C")
        entries /= along_rows(values, unit * np.where(factors > 0, factors, 1.0))
        if adds_one:
            xp.log1p(entries, out=entries)
        else:
            xp.log(xp.maximum(entries, 1.0, out=entries), out=entries)
        if self.step:
            entries /= self.step
            entries = xp.rint(entries, out=entries).astype(np.float32)
            if self.step == CELL_STEP:
                xp.minimum(entries, TOP_CODE, out=entries)
            entries *= self.step
        return with_stored(values, entries)

    def design(self, factors: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the weight of each sample, and the columns that are removed from weighted ones."""
        weights, terms = (factors > 0).astype(np.float64), [np.ones(len(factors)), covariates]
        if self.curves is not None:
            weights *= self.curves.weights(factors)
            if self.curves.has_trend:
                terms.append(self.curves.powers(factors)[:, 1:])
        return weights, np.column_stack([weights > 0, weights[:, None] * np.column_stack(terms)])

    def __str__(self) -> str:
        said = []
        if self.zeros_are_gaps:
            said.append("Zeros were taken as missing values.")
        if self.normalize == "counts":
            said.append("Counts were divided by each sample's depth and logged.")
        elif self.normalize == "log" and self.unit[1]:
            said.append("Values were logged, after adding a constant.")
        elif self.normalize == "log":
            said.append("Values were logged.")
        if self.n_rare:
            said.append(f"{self.n_rare:,} variable(s) too rare to correlate were set aside.")
        if self.n_empty:
            said.append(f"{self.n_empty:,} sample(s) without any count were left out.")
        if self.curves is not None and self.curves.log_variance.any():
            said.append("Samples were weighted for the noise at their depth.")
        removed = [
            name if isinstance(name, str) else f"covariate {name}" for name in self.covariates
        ]
        if self.curves is not None and self.curves.has_trend:
            removed.append("the remaining trend in depth")
        if removed:
            listed = " and ".join(filter(None, [", ".join(removed[:-1]), removed[-1]]))
            said.append(f"Each variable was adjusted for {listed}.")
        return " ".join(said)

    def __repr__(self) -> str:
        return f"SampleModel({str(self)!r})"


def require_amounts(table: Table, normalize: str) -> None:
    """Refuse to take the logarithm of a negative value."""
    is_negative = stored(table.values) < 0
    if is_negative.any():
        column = int(np.flatnonzero(column_counts(table.values, is_negative))[0])
        raise ParameterError(
            Parameter("normalize", normalize),
            " takes values of at least 0 that are not yet logged, but variable "
            f"{describe(column, table.variables)} holds a negative one.",
        )
