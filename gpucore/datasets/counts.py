"""Simulated sequencing counts with known programmes, depths and batches."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.inputs.parameters import check_integer, check_number, generator
from gpucore.datasets.synthetic import Seed
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory

_PROGRAMME = 40  # genes
_BLOCK_VALUES = 1 << 20


class Counts(NamedTuple):
    """Samples by genes, each gene's programme (-1 for none), and what is true of each sample."""

    X: sparse.csr_array
    labels: Ids
    batch: pd.Categorical
    depth: Floats
    activity: Floats  # samples by programmes


def make_counts(
    n_samples: int,
    n_variables: int,
    *,
    median: float = 50.0,
    n_programmes: int = 5,
    depth_spread: float = 0.5,
    dispersion: float = 0.1,
    n_batches: int = 3,
    random_state: Seed = 0,
) -> Counts:
    """Draw negative binomial counts with variance μ + `dispersion` μ².

    μ is the product of four terms. A gene's level is log-normal with σ = 1.5 about `median`: 50 is
    like bulk RNA-seq, and 0.1 like single cells. A sample's depth is log-normal with σ =
    `depth_spread`. Each batch scales 30% of the genes by log-normal factors with σ = 1. A programme
    is 40 of the more abundant genes, each scaled by exp(a w), where the sample's activity a is
    N(0, 1) and the gene's w lies between 0.6 and 1.

    Examples
    --------
    >>> counts = make_counts(30, 400, n_programmes=2)
    >>> counts.X.shape, int((counts.labels == 1).sum())
    ((30, 400), 40)
    """
    n_samples = check_integer("n_samples", n_samples, 1)
    n_programmes = check_integer("n_programmes", n_programmes, 0)
    n_variables = check_integer("n_variables", n_variables, max(2 * _PROGRAMME * n_programmes, 1))
    n_batches = check_integer("n_batches", n_batches, 1)
    check_number("median", median, 0)
    check_number("depth_spread", depth_spread, 0)
    check_number("dispersion", dispersion, 0)
    n, p, rng = n_samples, n_variables, generator(random_state)
    require_memory(16 * n * p * min(3 * median, 1), f"A {n:,} x {p:,} table of counts")
    levels = median * rng.lognormal(0, 1.5, p)
    abundant = np.argsort(-levels)[: max(p // 4, _PROGRAMME * n_programmes)]
    members = rng.choice(abundant, _PROGRAMME * n_programmes, replace=False)
    labels, weights = np.full(p, -1, np.int32), rng.uniform(0.6, 1, len(members))
    labels[members] = np.arange(len(members)) // _PROGRAMME
    levels = levels * np.exp(rng.standard_normal((n_batches, p)) * (rng.random(p) < 0.3))
    batch, depth = rng.permutation(n) % n_batches, rng.lognormal(0, depth_spread, n)
    activity, blocks = rng.standard_normal((n, n_programmes)), []
    for rows in np.array_split(np.arange(n), min(-(-n * p // _BLOCK_VALUES), n)):
        means = depth[rows, None] * levels[batch[rows]]
        means[:, members] *= np.exp(activity[rows][:, labels[members]] * weights)
        if dispersion:
            means *= rng.gamma(1 / dispersion, dispersion, means.shape)
        blocks.append(sparse.csr_array(rng.poisson(means).astype(np.float32)))
    return Counts(
        sparse.vstack(blocks), labels, pd.Categorical(batch, ordered=True), depth, activity
    )
