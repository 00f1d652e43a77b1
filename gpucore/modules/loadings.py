"""Describe the modules by their eigengenes, and record what scores other samples on them."""

from typing import NamedTuple

import numpy as np

from gpucore.backends.coded import CodedColumns
from gpucore.backends.eigengenes import eigengenes, memberships, principal_loadings
from gpucore.backends.interface import Clusters
from gpucore.backends.scores import standardise
from gpucore.backends.unit_columns import HeldColumns
from gpucore.core.source import Source
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matrices import column_exponents, dense, runs
from gpucore.data.samples.model import CELL_STEP
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.threads import serial_blas

KNOTS = 512  # of the curve that stands for a variable's ranks or biweights


class Loadings(NamedTuple):
    """Arrays with a row for each member, module by module, then a value for each module."""

    members: Ids
    loadings: Floats
    centre: Floats  # (x - centre) * slope has variance 1
    slope: Floats
    knots: Floats  # members x 2 x knots: ascending values, and their transforms
    shift: Floats
    spread: Floats

    def are_for(self, labels: Ids) -> bool:
        """Tell whether the arrays have the members and the shapes that these labels need."""
        by_member, by_module = (self.loadings, self.centre, self.slope), (self.shift, self.spread)
        count = len(self.members)
        return (
            bool(np.isin(self.members, np.flatnonzero(labels >= 0)).all())
            and all(array.shape == (count,) for array in by_member)
            and all(array.shape == (labels.max() + 1,) for array in by_module)
            and (count == 0 or self.knots.shape[:-1] == (count, 2))
        )


def describe_modules(source: Source, labels: Ids, representatives: Ids) -> tuple[Floats, Loadings]:
    """Return each variable's kME in its own module, and the loadings."""
    membership, groups = np.full(len(labels), np.nan), Clusters.of(labels)
    if not len(members := groups.members):
        return membership, Loadings._make([members, *np.empty((6, 0))])
    unit, data = source.unit, source.dataset
    with serial_blas():
        loadings = principal_loadings(unit, groups, representatives)
        if isinstance(unit, CodedColumns):
            membership[members], fitted = _from_products(unit, groups, loadings)
            return membership, fitted
        assert isinstance(unit, HeldColumns)
        profiles, shift, spread = eigengenes(unit, groups, loadings)
        membership[members] = memberships(unit, groups, profiles, source.correlation.min_overlap)

    centre, slope = np.zeros(len(members)), np.ones(len(members))
    if data.measure.is_linear:  # otherwise the knots lead straight to standard scores
        # A back end holds each column divided by a power of two.
        divisors = np.ldexp(1.0, column_exponents(data.table[:, members]))
        centre = unit.mean[members] * divisors
        slope = unit.scale[members] * np.sqrt(unit.count[members]) / divisors
    return membership, Loadings(
        members, loadings, centre, slope, _knots(data, members), shift, spread
    )


def _from_products(
    unit: CodedColumns, groups: Clusters, loadings: Floats
) -> tuple[Floats, Loadings]:
    """Return the members' kME and their loadings, without the eigengenes themselves."""
    members, n = groups.members, unit.n_samples
    along = unit.within(groups, loadings)
    lengths = np.sqrt(groups.totals(loadings * along))  # of the sums of loaded unit columns
    spread = lengths * np.sqrt(n / (n - 1)) / groups.totals(np.abs(loadings))
    centre = np.zeros(len(members))  # covariates take the mean with them
    if unit.data.removed is None:
        centre = unit.products.totals[members] * CELL_STEP / n
    slope = unit.scale[members] * np.sqrt(n) / CELL_STEP
    knots, shift = np.empty((len(members), 2, 0)), np.zeros(len(spread))
    kme = np.clip(along / lengths[groups.owners], -1.0, 1.0)
    return kme, Loadings(members, loadings, centre, slope, knots, shift, spread)


def _knots(data: Dataset, members: Ids) -> Floats:
    """Return for each member the curve from its normalised values to their transforms."""
    model = data.model
    measure = data.measure if model is None else model.measure
    if measure.is_linear:
        return np.empty((len(members), 2, 0))
    parts = []
    for part in runs(data.shape[0], len(members)):
        if model is None or data.removed is None:
            given = dense(data.table[:, members[part]])
            standard = standardise(given, measure)
            images = standard.scores.T * np.sqrt(standard.seen.sum(axis=1))
        else:
            factors = np.ones(data.shape[0]) if data.factors is None else data.factors
            values = model.with_gaps(to_host(data.values[:, members[part]]))
            given = dense(model.normalised(values, factors))
            images = measure.transformed(given)
        parts.append(_order_statistics(given, images))
    return np.concatenate(parts)


def _order_statistics(values: Floats, images: Floats) -> Floats:
    """Take evenly spaced order statistics of each column, which are all of them if they are few."""
    last = np.sum(values == values, axis=0) - 1
    places = np.linspace(0, last, min(len(values), KNOTS)).round().astype(np.intp)
    rows = np.take_along_axis(np.argsort(values, axis=0), places, axis=0)
    return np.stack([np.take_along_axis(each, rows, axis=0).T for each in (values, images)], axis=1)
