"""A small study whose families are known."""

import numpy as np
import pandas as pd


def families_study(n=80, seed=0):
    """Genes 0 to 19 and 20 to 34 are two modules of one family, 35 to 44 are a third module."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n, 3))
    factors[:, 1] = 0.7 * factors[:, 0] + 0.7 * factors[:, 1]
    values = 0.3 * rng.normal(size=(n, 120))
    values[:, :45] += factors.repeat([20, 15, 10], axis=1)
    data = pd.DataFrame(values, [f"s{k}" for k in range(n)], [f"g{k}" for k in range(120)])
    traits = {"weight": factors[:, 0] + 0.3 * rng.normal(size=n), "sex": np.resize(["F", "M"], n)}
    return data, pd.DataFrame(traits, data.index)
