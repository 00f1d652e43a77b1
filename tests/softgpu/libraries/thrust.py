"""The sorts that CuPy asks of Thrust. They are stable, and run along the last axis."""

import numpy as np

from tests.softgpu.libraries import calls, view

available = True


def get_build_version():
    return 300_000


def sort(dtype, data, keys, shape, descending=False):
    assert not descending
    calls["thrust.sort"] += 1
    if all(shape):
        view(data, dtype, shape).sort(kind="stable")


def argsort(dtype, order, data, keys, shape, descending=False):
    if all(shape):
        view(order, np.int64, shape)[...] = view(data, dtype, shape).argsort(kind="stable")
    sort(dtype, data, keys, shape, descending)  # Thrust sorts the values along with their places


def lexsort(dtype, order, keys, n_keys, size):
    calls["thrust.lexsort"] += 1
    view(order, np.int64, (size,))[...] = np.lexsort(view(keys, dtype, (n_keys, size)))
