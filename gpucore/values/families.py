"""Families: the branches of the tree of modules, with the loose variables that follow them."""

import numpy as np

from gpucore.runtime.dtypes import Floats, Ids, Integers

FAMILY_LEVEL = 0.5  # the average correlation between the modules of one family


def count_families(tree: Floats, level: float) -> int:
    """Return the number of branches in which modules correlate at `level` or more."""
    return 1 + int(np.sum(tree[:, 2] > 1 - level))


def module_families(tree: Floats, sizes: Integers, count: int) -> Ids:
    """Cut the tree into `count` families, and return each module's. They go by falling size."""
    n_modules = len(sizes)
    branch = np.arange(2 * n_modules)
    for step in reversed(range(n_modules - count)):  # from the last merge that is made, down
        branch[tree[step, :2].astype(np.intp)] = branch[n_modules + step]
    _, first, families = np.unique(branch[:n_modules], return_index=True, return_inverse=True)
    order = np.lexsort((first, -np.bincount(families, sizes)))
    return np.argsort(order).astype(np.int32)[families]
