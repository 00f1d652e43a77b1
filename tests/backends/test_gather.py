import numpy as np
import pytest
from scipy import sparse

from gpucore.backends import get_backend
from gpucore.backends.gather import host_columns
from gpucore.data.measures import Bicor
from tests import samples


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("nodes", [[40, 3, 3, 17, 0], [5]])
def test_gathered_columns_equal_those_prepared_alone(backend, form, nodes):
    X = np.round(samples.data("gaps", 0))
    X[:, 17] = 0
    chosen = get_backend(backend)
    found = host_columns(chosen, chosen.columns(form(X), Bicor()), np.int32(nodes))
    expected = get_backend("cpu").columns(form(X[:, nodes]), Bicor())
    for name, ours, theirs in zip(expected._fields, found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)
