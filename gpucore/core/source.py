"""What every step of a fit works on: the weights, their back end, and the data behind them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.backends.coded import CodedColumns, CodedCorrelation, CodedProfiles
from gpucore.backends.interface import Backend, ColumnCorrelation, Correlation, Similarity
from gpucore.backends.unit_columns import HeldColumns, Profiles, UnitColumns, dataset_columns
from gpucore.data.dataset import Dataset
from gpucore.data.samples.model import SampleModel
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.runtime.threads import serial_blas
from gpucore.values.graphs import Graph

# Why a variable is in no cluster; a variable's code is its reason's position here.
# Stored results hold the codes, so a new reason goes last.
REASONS = (
    "",
    "constant",
    "too few samples",
    "too weak",
    "outside a core",
    "not significant",
    "too little overlap",
    "too rare",
    "not in every cohort",
    "follows a family only",
)
USABLE, CONSTANT, TOO_FEW_SAMPLES, TOO_WEAK, OUTSIDE_A_CORE = range(5)
NOT_SIGNIFICANT, NO_OVERLAP, TOO_RARE, NOT_IN_EVERY_COHORT, FAMILY_ONLY = range(5, 10)


@dataclass(frozen=True)
class Source:
    """The weights to cluster, and the back end that will do it."""

    backend: Backend
    weights: Graph | Similarity
    names: pd.Index | None
    status: NDArray[np.int8]  # USABLE, or why a variable has no edges
    seed: int = 0  # of the draws that save time; they never change a result
    data: Dataset | None = None  # without its wholly missing rows; None for a graph or a matrix
    shared: Floats | None = None  # with gaps: the samples that each variable shares with another
    groups: Ids | None = None  # of the samples, where several come from one donor

    @property
    def dataset(self) -> Dataset:
        """The data, for the steps that cannot run on a graph or a similarity matrix."""
        assert self.data is not None
        return self.data

    @property
    def correlation(self) -> Correlation:
        """The weights, for the same steps."""
        assert isinstance(self.weights, Correlation)
        return self.weights

    @property
    def held(self) -> ColumnCorrelation:
        """The weights, for the steps that read the back end's columns."""
        assert isinstance(self.weights, ColumnCorrelation)
        return self.weights

    @property
    def samples(self) -> pd.Index | None:
        if self.data is None:
            return None
        return pd.RangeIndex(self.n_samples) if self.data.samples is None else self.data.samples

    @property
    def model(self) -> SampleModel | None:
        return None if self.data is None else self.data.model

    @property
    def lost_samples(self) -> int:
        return 0 if self.data is None else self.data.lost_samples

    @property
    def n_nodes(self) -> int:
        return self.weights.n_nodes

    @property
    def n_samples(self) -> int:
        return 0 if self.data is None else self.data.shape[0]

    @property
    def has_gaps(self) -> bool:
        return self.shared is not None

    @cached_property
    def usable(self) -> Ids:
        return np.flatnonzero(self.status == USABLE).astype(np.int32)

    @cached_property
    def unit(self) -> UnitColumns:
        """The variables as columns of length 1."""
        if isinstance(self.weights, CodedCorrelation):
            return self.weights.unit
        return HeldColumns(self.backend, self.held.columns, self.held.measure)

    def residuals(self, profiles: Profiles, is_set_aside: Flags) -> "Source":
        """Return the weights of what some profiles leave of the variables not set aside."""
        data: Dataset
        weights: Correlation
        overlap = self.correlation.min_overlap
        if isinstance(self.unit, CodedColumns):
            assert isinstance(profiles, CodedProfiles)
            unit = self.unit.residuals(profiles)
            data, weights = unit.data, CodedCorrelation(unit, overlap)
        else:
            with serial_blas():
                data = self.dataset.residuals(profiles.vectors.T)
            columns = dataset_columns(data, self.backend)
            weights = self.backend.correlation(columns, data.measure, overlap)
        status = np.where(weights.squares > 0, self.status, CONSTANT)
        status[is_set_aside] = OUTSIDE_A_CORE
        return replace(self, weights=weights, status=status, data=data)
