"""The base of every estimator: a fit stores one `Clustering`, and attributes read from it."""

from collections.abc import Callable
from functools import cache
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpucore.data.inputs.rapids import returned_table
from gpucore.values.clustering import Clustering
from gpucore.values.storage import Stored


def fitted(read: Callable[[Any], Any]) -> Any:
    """Return an attribute that `read` takes from the `Clustering`; before a fit it is absent."""
    return property(lambda model: read(model.to_clustering()))


def setting(name: str) -> Any:
    """Return an attribute with the value that the fit used for a parameter."""
    return fitted(lambda found: found.settings[name])


class Model(Stored, BaseEstimator):
    """An estimator whose `fit` sets `_clustering`, and `_as_cudf` if its tables are to be cuDF."""

    _clustering: Clustering
    _as_cudf = False

    labels_ = fitted(lambda found: found.labels)
    n_clusters_ = fitted(lambda found: found.n_clusters)

    def to_clustering(self) -> Clustering:
        """Return the result as the value that analyses, plots and files take."""
        check_is_fitted(self)
        return self._clustering

    def summary(self) -> pd.DataFrame:
        """Return a row for each cluster, with its `size` and its `members` by name."""
        return returned_table(self.to_clustering().summary(), self._as_cudf)

    def variables(self) -> pd.DataFrame:
        """Return a row for each variable or item, with its name and its `cluster`."""
        return returned_table(self.to_clustering().variables(), self._as_cudf)

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the signature at every `get_params`: a tenth of a small fit's time."""
        return super()._get_param_names()

    def __sklearn_is_fitted__(self) -> bool:
        return "_clustering" in vars(self)

    def __sklearn_clone__(self) -> Self:
        if (client := vars(self).get("client")) is None:
            return super().__sklearn_clone__()
        # A client cannot be copied, so clone a twin without one, and share it.
        twin: Any = object.__new__(type(self))
        vars(twin).update(vars(self), client=None)
        return twin.__sklearn_clone__().set_params(client=client)
