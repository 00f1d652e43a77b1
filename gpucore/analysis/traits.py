"""Test each cluster's eigengene against what is known of the samples."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from gpucore.analysis.data import Data, model_data
from gpucore.analysis.profiles import cluster_profiles
from gpucore.backends.scores import correlate, standardise
from gpucore.estimator import CoreClustering
from gpucore.inputs.arrays import to_host
from gpucore.inputs.parameters import check_choice
from gpucore.io.cells import is_gap, is_numeral
from gpucore.measures import MEASURES, get_measure
from gpucore.runtime.dtypes import Floats

_LEAST_SAMPLES = 3  # leaves the t test one degree of freedom


def trait_associations(
    model: CoreClustering,
    X: Any,
    traits: Any,
    *,
    similarity: str | None = None,
    adjust: str = "fdr",
) -> pd.DataFrame:
    """Correlate each eigengene with each trait, over the samples that have both.

    Parameters
    ----------
    model, X
        As in `eigengenes`.
    traits : DataFrame, Series or array
        A row for each sample. Rows are matched by name if X is a frame too, and otherwise by
        position. A categorical or text column becomes a 0/1 trait named "column=level" for each
        level, or for the later of only two. Dates and durations count as numbers.
    similarity : {"pearson", "spearman", "bicor"}, optional
        The kind of correlation; by default the model's.
    adjust : {"fdr", "bonferroni"}, default="fdr"
        The correction over all tests in the table; "fdr" is Benjamini and Hochberg's.

    Returns
    -------
    DataFrame
        A row for each `cluster` and `trait`, with `correlation`, `n_samples`, `p_value` (Student's
        t, two-sided) and `p_adjusted`. A pair that is constant or shares under 3 samples has NaN,
        and does not count as a test.
    """
    check_choice("similarity", similarity, (*MEASURES, None))
    check_choice("adjust", adjust, ("fdr", "bonferroni"))
    data = model_data(model, X)
    encoded = list(_encoded(_matched(traits, data)))
    if not encoded:
        raise ValueError("traits has no column that can be tested.")
    profiles, kind = cluster_profiles(model, data), get_measure(similarity or model.similarity)
    r = np.full((model.n_clusters_, len(encoded)), np.nan)
    count = np.zeros(r.shape, np.int64)
    for k, (_, values) in enumerate(encoded):
        # Ranks and medians are taken among the samples that have the trait.
        rows = np.intersect1d(np.flatnonzero(~np.isnan(values)), data.observed)
        if len(rows) and model.n_clusters_:
            pair = standardise(profiles[rows], kind), standardise(values[rows, None], kind)
            r[:, k : k + 1], count[:, k : k + 1] = correlate(*pair, _LEAST_SAMPLES)
    p_values = special.betainc(count / 2 - 1, 0.5, (1 - r) * (1 + r)).ravel()
    columns = {
        "cluster": np.repeat(np.arange(len(r)), len(encoded)),
        "trait": [name for name, _ in encoded] * len(r),
        "correlation": r.ravel(),
        "n_samples": count.ravel(),
        "p_value": p_values,
        "p_adjusted": _adjusted(p_values, adjust),
    }
    return data.returned(pd.DataFrame(columns))


def _adjusted(p_values: Floats, adjust: str) -> Floats:
    out, is_test = p_values.copy(), ~np.isnan(p_values)
    if adjust == "fdr":
        out[is_test] = stats.false_discovery_control(p_values[is_test])
        return out
    return np.minimum(out * is_test.sum(), 1.0)


def _matched(traits: Any, data: Data) -> pd.DataFrame:
    """Return the traits with one row for each sample of the data, in its order."""
    traits = to_host(traits)
    frame = pd.DataFrame(traits)
    samples, n = data.samples, data.values.shape[0]
    parts = traits.values() if isinstance(traits, dict) else [traits]
    if samples is None or not any(isinstance(part, pd.DataFrame | pd.Series) for part in parts):
        if len(frame) != n:
            raise ValueError(f"traits has {len(frame):,} rows, but X has {n:,} samples.")
        return frame
    if frame.index.equals(samples):
        return frame
    if not samples.isin(frame.index).any():  # one reader may have taken the names for numbers
        frame, samples = frame.set_axis(frame.index.map(str)), samples.map(str)
    frame = frame[frame.index.isin(samples)]
    if not len(frame):
        raise ValueError(
            f"No sample of X, such as {samples[0]!r}, is in the index of traits. Make the sample "
            "names its index, or pass an array to match rows by position."
        )
    if frame.index.has_duplicates:
        name = frame.index[frame.index.duplicated()].tolist()[0]
        raise ValueError(f"traits lists the sample {name!r} more than once.")
    if len(absent := samples[~samples.isin(frame.index)]):
        warnings.warn(
            f"{len(absent):,} of {n:,} samples, such as {absent.tolist()[0]!r}, are not in traits "
            "and are left out of the tests.",
            stacklevel=3,
        )
    return frame.reindex(samples)


def _encoded(frame: pd.DataFrame) -> Iterator[tuple[Any, Floats]]:
    """Yield each trait's name and numbers, with NaN for gaps."""
    identifiers = []
    for name, column in frame.items():
        if not isinstance(column.dtype, pd.CategoricalDtype):
            column = _typed(name, column)
        if column.dtype.kind == "f":
            if np.isinf(column).any():
                raise ValueError(f"Trait {name!r} holds an infinite value.")
            yield name, column.to_numpy()
            continue
        codes, levels = pd.factorize(column, sort=True)
        if len(levels) > max(2, int((codes >= 0).sum()) // 2):
            identifiers.append(name)
            continue
        for code in range(len(levels) == 2, len(levels)):
            yield f"{name}={levels[code]}", np.where(codes < 0, np.nan, codes == code)
    if identifiers:
        warnings.warn(
            f"These traits are left out, as most of their values differ and are not numbers: "
            f"{', '.join(map(repr, identifiers))}.",
            stacklevel=3,
        )


def _typed(name: Any, column: pd.Series) -> pd.Series:
    """Return float64 numbers, or else text with its gaps marked."""
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().astype(np.float64)
    if column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) == "boolean":
        return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
    text = column.astype(object).map(lambda value: "" if pd.isna(value) else str(value).strip())
    is_missing = text.map(is_gap).to_numpy(bool)
    numbers = pd.to_numeric(text.mask(is_missing), errors="coerce").astype(np.float64)
    unread = text[~is_missing & numbers.isna().to_numpy()]
    if not len(unread):
        return numbers
    if 2 * text.map(is_numeral).sum() < (~is_missing).sum():
        return text.mask(is_missing & (text.str.lower() != "none"))  # a level, as of a treatment
    raise ValueError(
        f"Trait {name!r} holds numbers, but {unread.iloc[0]!r} for sample "
        f"{unread.index.tolist()[0]!r}. Replace it by a plain number or NaN, or make the column "
        "categorical."
    )
