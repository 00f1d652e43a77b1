"""Convert arrays, frames and sparse matrices to a two-dimensional table of floats."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpucore.data.inputs.anndata import anndata_matrix, in_memory, is_anndata, stored_matrix
from gpucore.data.inputs.arrays import array_module, as_cupy, is_on_device, library, to_host
from gpucore.data.inputs.blocks import RowBlocks, is_lazy
from gpucore.data.inputs.rapids import frame_values
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Message, Wording

MAX_NODES = 1_000_000_000

_NUMBER_KINDS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
_TREAT_AS_MISSING = Message("Replace it by ", Wording("NaN", "NA"), " to treat it as missing.")


class Table(NamedTuple):
    """Samples by variables. `values` may be the caller's own memory, so it is never written.

    `values` is float32 or float64 with NaN for gaps: a NumPy or CuPy array of any strides, or a
    SciPy sparse matrix. The names are None unless the input was a frame.
    """

    values: Any
    variables: pd.Index | None = None
    samples: pd.Index | None = None


def describe(index: int, names: pd.Index | None) -> str:
    """Give a position for a message, with its name when it has one."""
    return str(index) if names is None else f"{index} ({names[index : index + 1].tolist()[0]!r})"


def as_table(X: Any) -> Table:
    """Check the shape and type of X; dense device input stays on the device."""
    if is_anndata(X):
        X = Table(anndata_matrix(X), X.var_names, X.obs_names)
    if isinstance(X, Table):
        return X._replace(values=as_table(X.values).values)
    X, variables, samples = in_memory(X) if is_lazy(X) else X, None, None
    if isinstance(X, pd.DataFrame):
        values, variables, samples = _frame_values(X), X.columns, X.index
    elif (frame := foreign_frame(X)) is not None:
        values, variables = _foreign_values(frame), pd.Index(frame.columns)
    elif library(X) == "cudf" and X.ndim == 2:
        _check_numeric_columns(X)
        values, variables, samples = frame_values(X), X.columns, X.index.to_pandas()
    elif is_on_device(X) and library(X) not in ("cupyx", "cudf"):
        values = as_cupy(X)
    elif sparse.issparse(X := to_host(X)):
        values = X
    elif isinstance(X, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(X), np.nan, as_floats(np.asarray(X)))
    else:
        values = _as_array(X)
    _check_shape(values.shape, X)
    return Table(as_floats(values), variables, samples)


def stored_table(X: Any) -> Table:
    """Like `as_table`, but leave a matrix of numbers where it is and as it is, for `as_blocks`."""
    if is_anndata(X):
        X = Table(stored_matrix(X), X.var_names, X.obs_names)
    if isinstance(X, Table):
        return X._replace(values=stored_table(X.values).values)
    if isinstance(X, RowBlocks):
        return Table(X)
    is_matrix = sparse.issparse(X) or library(X) == "cupyx" or is_lazy(X)
    if not is_matrix or X.dtype.kind not in "biuf":
        return as_table(X)
    if library(X) == "dask" and np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    _check_shape(X.shape, X)
    return Table(X)


def require_finite(table: Table, if_missing: object = None) -> None:
    """Refuse an infinite value. `if_missing` is advice that refuses NaN."""
    values, is_sparse = table.values, sparse.issparse(table.values)
    entries = values.data if is_sparse else values
    xp = array_module(entries)
    is_bad = xp.isinf(entries) if if_missing is None else ~xp.isfinite(entries)
    if not is_bad.any():
        return
    first = int(is_bad.argmax())
    if is_sparse:
        row, column = (int(ids[first]) for ids in values.tocoo().coords)
    else:
        row, column = divmod(first, values.shape[1])
    kind: object = "an infinite value"
    advice: object = _TREAT_AS_MISSING if if_missing is None else "Values must be finite."
    if xp.isnan(entries.flat[first]):
        kind, advice = Wording("NaN", "no value"), if_missing
    place = f" in row {describe(row, table.samples)}. "
    raise ParameterError(f"Column {describe(column, table.variables)} holds ", kind, place, advice)


def row_names(X: Any) -> tuple[pd.Index | None, int]:
    """Return the names that `as_table` would give the samples, and their number."""
    if is_anndata(X):
        return X.obs_names, X.n_obs
    if isinstance(X, pd.DataFrame) or library(X) == "cudf":
        return to_host(X.index), len(X)
    if isinstance(X, Table):
        return X.samples, X.values.shape[0]
    return None, X.shape[0] if hasattr(X, "shape") else len(X)


def foreign_frame(X: Any) -> Any:
    """Return a Polars, Arrow or other host frame in narwhals' wrapper, or None for all else."""
    if library(X) in ("builtins", "numpy", "scipy", "pandas", "cudf", "cupy", "cupyx"):
        return None
    if isinstance(X, pd.DataFrame) or not hasattr(type(X), "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame if isinstance(frame, narwhals.DataFrame) else None


def holds_numbers(X: Any) -> NDArray[np.bool_] | None:
    """Mark a frame's columns that are no text, categories or dates. None if X is no frame."""
    if (frame := foreign_frame(X)) is not None:
        return np.array(list(map(_is_numeric, frame.schema.values())), np.bool_)
    if not isinstance(X, pd.DataFrame) and not (library(X) == "cudf" and X.ndim == 2):
        return None
    dtypes = X.dtypes.to_numpy()
    is_number = np.array([dtype.kind in "biufc" for dtype in dtypes], np.bool_)
    for index in np.flatnonzero(~is_number) if isinstance(X, pd.DataFrame) else ():
        is_number[index] = pd.api.types.infer_dtype(X.iloc[:, index]) in _NUMBER_KINDS
    return is_number


def take_columns(X: Any, places: Any) -> Any:
    """Return some columns of any frame, as a frame of its kind."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, places]
    if library(X) == "cudf":
        return X[X.columns[places].tolist()]
    return foreign_frame(X)[:, places.tolist()].to_native()


def _is_numeric(dtype: Any) -> bool:
    import narwhals as nw

    return dtype.is_numeric() or dtype in (nw.Boolean, nw.Unknown)


def _foreign_values(frame: Any) -> Any:
    import narwhals as nw

    schema = frame.schema
    for index, dtype in enumerate(schema.values()):
        if not _is_numeric(dtype):
            raise _not_numbers(index, pd.Index(frame.columns), f"holds {dtype}, not numbers")
    if set(schema.values()) not in ({nw.Float32()}, {nw.Float64()}):
        frame = frame.select(nw.all().cast(nw.Float64))  # other types cannot show a null as NaN
    return frame.to_numpy()


def _not_numbers(index: int, names: pd.Index, fault: str) -> ParameterError:
    return ParameterError(f"Column {describe(index, names)} {fault}. Drop it or make it the index.")


def _as_array(X: Any) -> NDArray[Any]:
    try:
        return np.asarray(X)
    except ValueError as error:
        raise ParameterError(
            f"Expected a 2-D matrix with rows of equal length ({error})"
        ) from error


def _check_shape(shape: tuple[int, ...], X: Any) -> None:
    if len(shape) != 2:
        raise ParameterError(
            f"Expected a 2-D matrix, got {type(X).__name__} of shape {shape}. "
            "Reshape your data so that rows are samples and columns are variables."
        )
    for size, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ParameterError(
                f"Found 0 {what} (shape={shape}) while a minimum of 1 is required."
            )
        if size > MAX_NODES:
            raise ParameterError(f"Found {size:,} {what}; the limit is {MAX_NODES:,}.")


def as_floats(values: Any) -> Any:
    """Return numbers in a type of float that holds them."""
    kind = values.dtype.kind
    if kind == "c":
        raise ParameterError("Complex data not supported.")
    if kind == "O":
        try:
            return np.where(pd.isna(values), np.nan, values).astype(np.float64)
        except ValueError as error:  # scikit-learn expects a TypeError to pass
            raise ParameterError(f"Expected numbers, but {error}.") from error
    if kind not in "biuf":
        raise ParameterError(f"Expected numbers, got values of type {values.dtype}.")
    if values.dtype in (np.float32, np.float64):
        return values
    dtype = np.float32 if values.dtype.itemsize <= 2 else np.float64  # both hold them exactly
    # SciPy's astype sums repeated entries, but of parallel edges only the strongest counts.
    if sparse.issparse(values):
        entries = values.tocoo()
        return sparse.coo_array((entries.data.astype(dtype), entries.coords), shape=values.shape)
    return values.astype(dtype)


def _check_numeric_columns(frame: Any, kinds: str = "biuf") -> None:
    for index, dtype in enumerate(frame.dtypes.to_numpy()):
        if dtype.kind not in kinds:
            raise _not_numbers(index, frame.columns, f"holds {dtype}, not numbers")


def _frame_values(frame: pd.DataFrame) -> Any:
    _check_numeric_columns(frame, "biufO")
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return frame.sparse.to_coo()
    if all(dtype.kind != "O" for dtype in dtypes):
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            return frame.to_numpy()
        return frame.to_numpy(np.float64, na_value=np.nan)
    return np.array([_column_values(frame, index) for index in range(frame.shape[1])]).T


def _column_values(frame: pd.DataFrame, index: int) -> NDArray[np.float64]:
    try:
        return as_floats(frame.iloc[:, index].to_numpy(object))
    except (TypeError, ValueError) as error:
        raise _not_numbers(
            index, frame.columns, f"does not hold numbers ({error.__cause__ or error})"
        ) from error


def record_features(estimator: Any, count: int, names: pd.Index | None) -> None:
    """Set scikit-learn's `n_features_in_`, and `feature_names_in_` if all names are text."""
    estimator.n_features_in_ = count
    if names is not None and all(isinstance(name, str) for name in names.tolist()):
        estimator.feature_names_in_ = names.to_numpy(object)
    else:
        vars(estimator).pop("feature_names_in_", None)
