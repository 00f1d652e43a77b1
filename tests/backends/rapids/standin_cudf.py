"""A strict stand-in for the little of cuDF that gpucore and its tests use."""

import numpy as np
import pandas as pd
import pyarrow as pa


class CategoricalDtype:
    """As in cuDF, it cannot be hashed."""

    kind = "O"
    __hash__ = None

    def __str__(self):
        return "category"


class _Frame:
    __module__ = "cudf"

    def __init__(self, host):
        self._host = host.copy()

    @property
    def ndim(self):
        return self._host.ndim

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")

    def __iter__(self):
        raise TypeError("Device objects are not iterable.")

    def to_pandas(self):
        return self._host.copy()


class Index(_Frame):
    __module__ = "cudf"


class Series(_Frame):
    __module__ = "cudf"

    @property
    def dtype(self):
        return DataFrame(self._host.to_frame()).dtypes.iloc[0]

    @property
    def null_count(self):
        return int(self._host.isna().sum())

    def to_cupy(self):
        return DataFrame(self._host.to_frame()).to_cupy()[:, 0]


class DataFrame(_Frame):
    __module__ = "cudf"

    @property
    def columns(self):
        return self._host.columns

    @property
    def index(self):
        return Index(self._host.index)

    @property
    def dtypes(self):
        return self._host.dtypes.map(
            lambda dtype: CategoricalDtype() if isinstance(dtype, pd.CategoricalDtype) else dtype
        )

    def __getitem__(self, arg):
        return from_pandas(self._host[arg])

    def astype(self, dtype):
        values = self._host.to_numpy(dtype, na_value=np.nan)
        return DataFrame(pd.DataFrame(values, self._host.index, self.columns))

    def to_cupy(self):
        import cupy

        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in self.dtypes):
            raise ValueError("Only plain numeric columns are sure to convert.")
        return cupy.asarray(np.asfortranarray(self._host.to_numpy()))


def from_pandas(obj):
    if isinstance(obj, pd.Series):
        return Series(obj)
    if obj.columns.has_duplicates:
        raise ValueError("Duplicate column names are not allowed")
    for _, column in obj.loc[:, obj.dtypes == np.dtype(object)].items():
        if pd.api.types.infer_dtype(column) not in ("mixed", "string", "empty", "boolean"):
            raise TypeError("Cannot create column with mixed types")
        pa.array(column, from_pandas=True)
    return DataFrame(obj)
