"""Decide how to prepare a table, do it, and remember enough to prepare other samples alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.scores import transformed
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matching import require_finite
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.inputs.tables import Table, describe
from gpucore.data.measures import Measure, Pearson
from gpucore.data.preparation.covariates import Covariates
from gpucore.data.preparation.depth import DepthCurves, Sizes
from gpucore.data.preparation.matrices import dense, mapped, observed_flags, runs, stored
from gpucore.data.preparation.prepared import Prepared, orthonormal
from gpucore.data.preparation.scales import NORMALIZATIONS, detect_scale, log_unit, logarithms
from gpucore.exceptions import ParameterError, PreparationWarning, warn
from gpucore.runtime.dtypes import Flags, Floats
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.threads import serial_blas
from gpucore.values.clustering import Block
from gpucore.values.storage import Stored

_LEAST_LEFT = 3  # degrees of freedom; with 2, every correlation is one of a few values


@dataclass(frozen=True, eq=False, repr=False)
class Recipe(Stored):
    """What a fit did to the data before correlating it. `str` of it says so in words.

    The steps are: divide by size factors, take logarithms, and adjust. To adjust is to apply the
    measure's transform, weight the rows and subtract each column's fit on the design. Ranks come
    first because the ranks of adjusted zeros would be those of the covariates.
    """

    normalize: str  # "counts", "log" or "none"
    measure: Measure
    known: Covariates | None = None
    sizes: Sizes | None = None
    curves: DepthCurves | None = None
    unit: tuple[float, bool] = (1.0, True)
    n_empty: int = 0  # samples without a count
    mixing: Floats | None = None  # from the design to an orthonormal basis, if it adjusts
    trend: Floats | None = None  # each variable's coefficients on that basis

    @property
    def covariates(self) -> tuple[Any, ...]:
        """The names of the covariates that were removed."""
        return () if self.known is None else self.known.names

    @property
    def lost_samples(self) -> int:
        """The degrees of freedom that adjusting took."""
        return 0 if self.mixing is None else self.mixing.shape[1] - 1 + self.n_empty

    @property
    def final_measure(self) -> Measure:
        """The measure to apply to the prepared columns."""
        return self.measure if self.mixing is None else Pearson(self.measure.signed)

    def bind(self, table: Table) -> Block:
        """Prepare a table as a fit on it would, with the covariates of the fitted samples."""
        observed = observed_flags(table.values)
        design = np.empty((len(observed), 0))
        if self.known is not None:
            design = self.known.design(self.known.recalled(table.values))
        return _fitted(self, table, observed, design, strict=False)[1].block

    def factors(self, table: Table, variables: Any = slice(None)) -> Floats:
        """Return the size factors of a table that holds these variables; 1 unless it is counts."""
        if self.normalize != "none":
            _require_amounts(table, self.normalize)
        if self.sizes is None:
            return np.ones(table.values.shape[0])
        return self.sizes.factors(table.values, variables)

    def normalised(self, values: Any, factors: Floats) -> Any:
        """Return any columns after the first two steps."""
        if self.normalize == "none":
            return values
        return logarithms(values, self.unit[0] * np.where(factors > 0, factors, 1.0), self.unit[1])

    def design(self, factors: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the weight of each sample, and the columns that are removed from weighted ones."""
        weights, terms = (factors > 0).astype(np.float64), [np.ones(len(factors)), covariates]
        if self.curves is not None:
            weights *= self.curves.weights(factors)
            terms += [self.curves.powers(factors)[:, 1:]] * self.curves.has_trend
        return weights, np.column_stack([weights > 0, weights[:, None] * np.column_stack(terms)])

    def __str__(self) -> str:
        said = {
            "counts": ["Counts were divided by each sample's depth and logged."],
            "log": ["Values were logged" + (", after adding a constant." if self.unit[1] else ".")],
            "none": [],
        }[self.normalize]
        if self.curves is not None and self.curves.log_variance.any():
            said.append("Samples were weighted for the noise at their depth.")
        if self.n_empty:
            said.append(f"{self.n_empty:,} sample(s) without any count were given no weight.")
        removed = [
            name if isinstance(name, str) else f"covariate {name}" for name in self.covariates
        ]
        removed += ["the remaining trend in depth"] * bool(self.curves and self.curves.has_trend)
        if removed:
            listed = " and ".join(filter(None, [", ".join(removed[:-1]), removed[-1]]))
            said.append(f"Each variable was adjusted for {listed}.")
        return " ".join(said)

    def __repr__(self) -> str:
        return f"Recipe({str(self)!r})"


def check_normalize(normalize: Any) -> str:
    """Return the parameter as one of `NORMALIZATIONS`; True is "auto", and False "none"."""
    if normalize is None or isinstance(normalize, bool | np.bool_):
        normalize = "auto" if normalize else "none"
    check_choice("normalize", normalize, NORMALIZATIONS)
    return normalize


def prepare(
    table: Table, normalize: Any = "auto", covariates: Any = None, measure: Measure | None = None
) -> tuple[Recipe, Prepared] | None:
    """Prepare a table, which if sparse is canonical CSC. Return None if it needs nothing."""
    normalize = check_normalize(normalize)
    scale = detect_scale(table.values) if normalize == "auto" else normalize
    if scale == "none" and covariates is None:
        return None
    table = table._replace(values=to_host(table.values))
    require_finite(table)
    observed = observed_flags(table.values)
    known = None if covariates is None else Covariates.fit(covariates, table, observed)
    if scale == "none" and known is None:
        return None
    design = np.empty((len(observed), 0)) if known is None else known.design(known.frame)
    recipe, prepared = _fitted(Recipe(scale, measure or Pearson(), known), table, observed, design)
    if normalize == "auto" and scale != "none":
        kind = "raw counts" if scale == "counts" else "intensities that were not logged"
        named, none = Parameter("normalize", scale), Parameter("normalize", "none")
        advice = " Pass ", named, " to confirm this, or ", none, " to keep the values as they are."
        warn(Message(f"The data looks like {kind}. {recipe}", *advice), PreparationWarning)
    return recipe, prepared


def _fitted(
    wanted: Recipe, table: Table, observed: Flags, covariates: Floats, strict: bool = True
) -> tuple[Recipe, Prepared]:
    """Estimate all that the wanted steps need from the table, and take them."""
    recipe = Recipe(wanted.normalize, wanted.measure, wanted.known)
    with serial_blas():  # so that no sum depends on the number of threads
        if recipe.normalize == "counts":
            recipe = replace(recipe, sizes=Sizes.fit(table.values))
        elif recipe.normalize == "log":
            recipe = replace(recipe, unit=log_unit(table.values))
        factors = recipe.factors(table) * observed
        values = recipe.normalised(table.values, factors)
        # Ranks that will be ranked again must not be adjusted.
        may_adjust = strict or wanted.final_measure.is_linear
        if recipe.sizes is not None and factors.any() and may_adjust:
            curves = DepthCurves.fit(values, factors, covariates)
            recipe = replace(recipe, curves=curves, n_empty=int(np.sum(observed & (factors == 0))))
        if not (recipe.known or recipe.curves or recipe.n_empty or wanted.mixing is not None):
            return recipe, Prepared(values)
        weights, design = recipe.design(factors, covariates)
        basis, mixing = orthonormal(design)
        if (n := np.count_nonzero(weights)) - len(basis) < _LEAST_LEFT and covariates.any():
            if not strict:
                return _fitted(wanted, table, observed, 0 * covariates)
            raise ParameterError(
                Parameter("covariates"), f" has {len(basis) - 1} independent columns and levels, "
                f"which would leave too little of {n:,} samples to correlate. Pass fewer.",
            )  # fmt: skip
        values = mapped(_as_measured(values, recipe.measure), _multiply, weights)
        prepared = Prepared.residuals(values, basis)
    return replace(recipe, mixing=mixing, trend=prepared.trend), prepared


def _multiply(entries: Floats, weights: Floats) -> None:
    entries *= weights


def _as_measured(values: Any, measure: Measure) -> Any:
    if measure.is_linear:
        return values
    blocks = (transformed(dense(values[:, part]), measure) for part in runs(*values.shape))
    if sparse.issparse(values):
        return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
    return np.hstack(list(blocks))


def _require_amounts(table: Table, normalize: str) -> None:
    if (stored(table.values) < 0).any():
        column = int(np.flatnonzero((table.values < 0).sum(axis=0))[0])
        raise ParameterError(
            Parameter("normalize", normalize), " takes values of at least 0 that are not yet "
            f"logged, but variable {describe(column, table.variables)} holds a negative one.",
        )  # fmt: skip
