"""Scores that compare a clustering with known classes.

Labels may be of any type and need not agree in numbering. The label -1 means "in no cluster".
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from gpucore.data.inputs.arrays import to_host
from gpucore.exceptions import ParameterError

__all__ = ["pair_jaccard", "r_score", "set_recovery", "success_ratio"]

Codes = NDArray[np.intp]


def r_score(labels_true: Any, labels_pred: Any) -> float:
    """Return the score R of Champion et al. (2021), from 0 to 1.

    Each cluster found counts its largest overlap with one true group, and the sum is divided by
    the number of variables, clustered or not. Splitting a true group costs nothing.
    """
    true, found = _codes(labels_true, labels_pred)
    return float(_overlaps(true, found).max(axis=0).sum() / len(true))


def success_ratio(labels_true: Any, labels_pred: Any) -> float:
    """Return the share of points that the best one-to-one matching of clusters gets right.

    A point labelled -1 is right only if it is -1 on both sides.
    """
    true, found = _codes(labels_true, labels_pred)
    overlaps = _overlaps(true, found).toarray()
    matched = overlaps[linear_sum_assignment(overlaps, maximize=True)].sum()
    return float((matched + np.sum((true < 0) & (found < 0))) / len(true))


def pair_jaccard(labels_true: Any, labels_pred: Any) -> float:
    """Return the pairs together in both partitions, over the pairs together in at least one.

    A point labelled -1 is together with no other. The score is 1 if neither side has a pair.
    """
    true, found = _codes(labels_true, labels_pred)
    both = _pairs(_overlaps(true, found).data)
    either = sum(_pairs(np.bincount(codes[codes >= 0])) for codes in (true, found)) - both
    return both / either if either else 1.0


class Recovery(NamedTuple):
    """How well clusters match known sets; see `set_recovery`."""

    f: float
    recovery: float
    relevance: float
    found: int


def set_recovery(sets: Mapping[Any, Iterable[Any]], labels: pd.Series) -> Recovery:
    """Score clusters against known sets that may overlap, such as regulons or pathways.

    `labels` is indexed by variable. Sets are cut down to those variables, and clusters to the
    variables in some set; a cluster left with under 3 is dropped. `recovery` is the mean, over the
    sets, of the best Jaccard index with a cluster. `relevance` is the mean, over the clusters, of
    the best with a set. `f` is their harmonic mean, and `found` counts the sets matched at 0.5 or
    more.

    Examples
    --------
    >>> import pandas as pd
    >>> set_recovery({"one": "abcd", "two": "ef"}, pd.Series([0, 0, 0, -1, -1, -1], [*"abcdef"]))
    Recovery(f=0.5, recovery=0.375, relevance=0.75, found=1)
    """
    codes, names = _numbered("labels", labels), pd.Series(labels).index
    known = [places for each in sets.values() if len(places := np.flatnonzero(names.isin([*each])))]
    if not known:
        raise ParameterError("No member of the sets is in the index of labels.")
    inside = codes[np.unique(np.concatenate(known))]
    sizes = np.bincount(inside + 1, minlength=codes.max() + 2)[1:]
    shared = np.array([np.bincount(codes[own] + 1, minlength=len(sizes) + 1)[1:] for own in known])
    jaccard = (shared / (np.array([[len(own)] for own in known]) + sizes - shared))[:, sizes >= 3]
    if not jaccard.size:
        return Recovery(0.0, 0.0, 0.0, 0)
    best = jaccard.max(axis=1)
    recovery, relevance = float(best.mean()), float(jaccard.max(axis=0).mean())
    f = 2 * recovery * relevance / (recovery + relevance)
    return Recovery(f, recovery, relevance, int((best >= 0.5).sum()))


def _codes(labels_true: Any, labels_pred: Any) -> tuple[Codes, Codes]:
    true, found = _numbered("labels_true", labels_true), _numbered("labels_pred", labels_pred)
    if len(true) != len(found):
        raise ParameterError(f"Got {len(true)} true labels and {len(found)} predicted ones.")
    return true, found


def _numbered(name: str, labels: Any) -> Codes:
    labels = np.asarray(to_host(labels))
    if labels.ndim != 1 or not labels.size:
        raise ParameterError(f"{name} must be a non-empty vector, got shape {labels.shape}.")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ParameterError(f"{name} lacks a label at position {codes.argmin()}; use -1 for none.")
    return np.where(labels == -1, -1, codes)


def _overlaps(true: Codes, found: Codes) -> sparse.csr_array:
    """Count the points that each true group (row) shares with each cluster (column)."""
    inside = (true >= 0) & (found >= 0)
    shape = (true.max(initial=0) + 1, found.max(initial=0) + 1)
    return sparse.csr_array((np.ones(inside.sum(), np.int64), (true[inside], found[inside])), shape)


def _pairs(sizes: NDArray[np.int64]) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
