"""Make a `Dataset`: learn the model of the samples from a table, or apply that of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import as_frame
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matrices import along_rows, column_counts, observed_rows, stored
from gpucore.data.inputs.parameters import check_choice
from gpucore.data.inputs.tables import Table, require_finite
from gpucore.data.measures import Measure
from gpucore.data.samples.amounts import Amounts, examine
from gpucore.data.samples.covariates import Covariates
from gpucore.data.samples.depth import AMPLE, Sizes
from gpucore.data.samples.model import CELL_STEP, FINE_STEP, SampleModel, require_amounts
from gpucore.data.samples.regression import orthonormal, regress_out
from gpucore.exceptions import ParameterError, PreparationWarning, warn
from gpucore.runtime.dtypes import Flags, Floats, Integers
from gpucore.runtime.messages import Message, Parameter
from gpucore.runtime.threads import serial_blas

NORMALIZATIONS = ("auto", "counts", "log", "none")

_LEAST_AMPLE = 3  # samples with that many; one or two are outliers, not a pattern
LEAST_SEEN = 20  # cells; rarer genes correlate by meeting in one or two of them
MANY_CELLS = 500  # from which coarse codes lose nothing, and one pass over the rows pays
_LEAST_LEFT = 3  # degrees of freedom; with 2, every correlation is one of a few values


def check_normalize(normalize: Any) -> str:
    """Return the parameter as one of `NORMALIZATIONS`; True is "auto", and False "none"."""
    if normalize is None or isinstance(normalize, bool | np.bool_):
        normalize = "auto" if normalize else "none"
    check_choice("normalize", normalize, NORMALIZATIONS)
    return normalize


def refuse_preparation(normalize: str, covariates: Any, groups: Any = None) -> None:
    """Refuse the parameters that need samples, for input that has none."""
    is_given = {
        "covariates": covariates is not None,
        "groups": groups is not None,
        "normalize": normalize in ("counts", "log"),
    }
    for name in filter(is_given.get, is_given):
        raise ParameterError(
            Parameter(name),
            " applies to samples by variables, not to a graph or a similarity matrix.",
        )


def prepare(table: Table, normalize: Any, covariates: Any, measure: Measure) -> Dataset:
    """Learn what a table needs, and do it. If it is sparse, it is canonical CSC."""
    normalize = check_normalize(normalize)
    amounts = examine(table.values, normalize)
    if amounts.kind == "none" and covariates is None:
        return prepare_like(table, None, measure)
    require_finite(table)
    known = None if covariates is None else Covariates.fit(covariates, table)
    if amounts.kind == "none" and known is None:
        return prepare_like(table, None, measure)
    with serial_blas():  # so that no sum depends on the number of threads
        model = replace(learn_scale(table, amounts, measure), known=known)
        dataset = _prepared(table, model, None if known is None else known.frame)
    if normalize == "auto" and amounts.kind != "none":
        assert dataset.model is not None
        warn_of_preparation(dataset.model)
    return dataset


def prepare_like(table: Table, model: SampleModel | None, measure: Measure) -> Dataset:
    """Prepare the fitted variables as the fit did. Covariates are fitted on these samples."""
    if model is None:
        return Dataset(table.values, table.values, measure, table.variables, table.samples)
    covariates = None if model.known is None else model.known.recalled(table)
    with serial_blas():
        if model.sizes is None:  # only the genes' weights are worth keeping from the fit
            own = learn_scale(table, examine(table.values, model.normalize), model.measure)
            model = replace(own, known=model.known, mixing=model.mixing)
        return replace(_prepared(table, model, covariates), measure=measure)


def amended(model: SampleModel, normalize: Any, covariates: Any) -> SampleModel:
    """Return a model for `prepare_like` with another normalisation or other covariates."""
    if normalize is not None:
        model = SampleModel(check_normalize(normalize), model.measure, model.known)
    if covariates is False:
        return replace(model, known=None, mixing=None, trend=None, curves=None)
    if covariates is not None:
        return replace(model, known=Covariates.of(as_frame(covariates)[0]), trend=None)
    return model


def learn_scale(table: Table, amounts: Amounts, measure: Measure) -> SampleModel:
    """Return a model that normalises the table."""
    model = SampleModel(amounts.kind, measure, zeros_are_gaps=amounts.zeros_are_gaps)
    if amounts.kind == "none":
        return model
    require_amounts(table, amounts.kind)
    values = model.with_gaps(table.values)
    if amounts.kind == "log":
        return replace(model, unit=_log_unit(to_host(values)))
    are_cells = amounts.is_shallow and values.shape[0] >= MANY_CELLS
    return replace(
        model,
        sizes=Sizes.fit(values, amounts.unit),
        unit=(amounts.unit, True),
        step=CELL_STEP if are_cells else FINE_STEP,
        is_shallow=amounts.is_shallow,
    )


def rare_variables(n_seen: Integers, n_ample: Integers, n: int, is_shallow: bool) -> Flags:
    """Mark counts too rare to correlate, by the samples in which each is seen, and is ample."""
    is_kept = n_ample >= min(_LEAST_AMPLE, n // 2)
    if is_shallow:  # few genes are ever ample, so it is enough to be seen often
        is_kept |= n_seen >= min(LEAST_SEEN, n // 2)
    return ~is_kept


def warn_of_preparation(model: SampleModel) -> None:
    """Say what `normalize="auto"` did, and how to confirm or refuse it."""
    kind = (
        "raw counts or other amounts"
        if model.normalize == "counts"
        else "intensities that were not logged"
    )
    message = Message(
        f"The data looks like {kind}. {model} Pass ",
        Parameter("normalize", model.normalize),
        " to confirm this, or ",
        Parameter("normalize", "none"),
        " to keep the values as they are.",
    )
    warn(message, PreparationWarning)


def covariate_basis(
    model: SampleModel, factors: Floats, covariates: pd.DataFrame | None
) -> tuple[Floats, Floats, Floats]:
    """Return the samples' weights, and `orthonormal` of the design. Factors of 0 are left out."""
    numbers = np.empty((len(factors), 0))
    if model.known is not None and covariates is not None:
        numbers = model.known.design(covariates)
    weights, design = model.design(factors, numbers)
    basis, mixing = orthonormal(design)
    if numbers.any() and np.count_nonzero(weights) - len(basis) < _LEAST_LEFT:
        raise ParameterError(
            Parameter("covariates"),
            f" has {len(basis) - 1} independent columns and levels, which would leave too little "
            f"of {np.count_nonzero(weights):,} samples to correlate. Pass fewer.",
        )
    return weights, basis, mixing


def _prepared(table: Table, model: SampleModel, covariates: pd.DataFrame | None) -> Dataset:
    adjusts = covariates is not None or model.mixing is not None
    values = model.with_gaps(table.values)
    if adjusts or not model.step:  # only rounded counts come out the same on every kind of hardware
        values = to_host(values)
    factors = model.factors(table._replace(values=values))
    logs = model.normalised(values, factors)
    dataset = Dataset(table.values, logs, model.measure, table.variables, table.samples, model)
    if model.sizes is not None:
        is_rare = _rare_columns(logs, model)
        model = replace(model, n_empty=int(np.sum(factors == 0)), n_rare=int(is_rare.sum()))
        dataset = replace(dataset, model=model, factors=factors, is_rare=is_rare)
    return _adjusted(dataset, model, factors, covariates) if adjusts else dataset


def _rare_columns(logs: Any, model: SampleModel) -> Flags:
    n_seen = column_counts(logs, stored(logs) > 0)
    n_ample = column_counts(logs, stored(logs) >= np.log1p(AMPLE))
    return rare_variables(n_seen, n_ample, logs.shape[0], model.is_shallow)


def _adjusted(
    dataset: Dataset, model: SampleModel, factors: Floats, covariates: pd.DataFrame | None
) -> Dataset:
    """Subtract from each variable its least-squares fit on the covariates."""
    n = dataset.shape[0]
    is_observed = np.isin(np.arange(n), observed_rows(dataset.table))
    weights, basis, mixing = covariate_basis(model, factors * is_observed, covariates)
    table = model.measure.transformed(dataset.table)
    stored(table)[...] *= along_rows(table, weights)
    removed = regress_out(table, basis)
    model = replace(model, mixing=mixing, trend=removed.trend)
    return replace(
        dataset,
        table=table,
        measure=model.final_measure,
        model=model,
        covariates=covariates,
        removed=removed,
    )


def _log_unit(values: Any) -> tuple[float, bool]:
    """Return the unit in which to take logarithms, and whether zeros call for adding 1."""
    entries = stored(values)
    positive = entries[entries > 0]
    if not len(positive):
        return 1.0, True
    if len(positive) + np.isnan(entries).sum() == values.shape[0] * values.shape[1]:
        return float(positive.min()) / 2, False
    return min(float(np.median(positive)), 1.0), True
