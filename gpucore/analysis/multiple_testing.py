"""Correct p-values for the number of tests, and rank tests by them."""

import numpy as np
import pandas as pd
from scipy import stats

from gpucore.runtime.dtypes import Floats

ADJUSTMENTS = ("fdr", "bonferroni")
SIGNIFICANT = 0.05  # the adjusted p-value below which pictures and reports call a test a finding


def adjusted(p_values: Floats, adjust: str = "fdr", n_unlisted: int = 0) -> Floats:
    """Adjust over the values that are not NaN, and over `n_unlisted` more tests that gave p = 1."""
    out, is_test = p_values.copy(), ~np.isnan(p_values)
    count = int(is_test.sum())
    if adjust == "bonferroni" or not count:
        return np.minimum(out * (count + n_unlisted), 1.0)
    out[is_test] = stats.false_discovery_control(p_values[is_test]) * (1 + n_unlisted / count)
    return np.minimum(out, 1.0)


def strongest_first(tests: pd.DataFrame, heading: str) -> pd.Index:
    """List the clusters or the traits in the order of their strongest tests."""
    # The correlation decides where p-values are too small to differ.
    order = np.lexsort((-tests["correlation"].abs(), tests["p_value"]))
    return pd.Index(tests[heading].iloc[order].unique())
