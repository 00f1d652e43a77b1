"""Stand-ins for CuPy's functions. Each takes a subset of the real function's parameters."""

from types import SimpleNamespace

import numpy as np

from tests.emulator import arrays
from tests.emulator.arrays import Capsule, allocated, computed, ndarray, operand, uploaded
from tests.emulator.machine import TF32, machine

# Huge as a float, far out of range as an index, and invalid as a bool.
POISON = 0x7B
_TF32_BITS = np.uint32(0xFFFFE000)

FUNCTIONS = {}


def _public(function):
    FUNCTIONS[function.__name__] = function
    return function


def _memory(a):
    if not isinstance(a, ndarray):
        raise TypeError(f"Expected a cupy.ndarray, got {type(a)}")
    return a._memory


def _result(values, out):
    if out is None:
        return computed(values)
    machine.counts.operations += 1
    np.copyto(_memory(out), values)
    return out


@_public
def empty(shape, dtype=float, order="C"):
    values = np.empty(shape, dtype, order)
    array = allocated(values)
    values.ravel("K").view(np.uint8)[:] = POISON
    return array


@_public
def zeros(shape, dtype=float, order="C"):
    return computed(np.zeros(shape, dtype, order))


@_public
def ones(shape, dtype=float, order="C"):
    return computed(np.ones(shape, dtype, order))


@_public
def full(shape, fill_value, dtype=None, order="C"):
    return computed(np.full(shape, operand(fill_value), dtype, order))


@_public
def arange(start, stop=None, step=1, dtype=None):
    return computed(np.arange(start, stop, step, dtype=dtype))


@_public
def asarray(a, dtype=None, order=None):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        view = SimpleNamespace(__array_interface__=a.__cuda_array_interface__, owner=a)
        a = ndarray(np.asarray(view))
    if isinstance(a, ndarray):
        return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)
    return uploaded(a, dtype, order or "K")


@_public
def array(obj, dtype=None):
    return asarray(obj, dtype).copy("K")


@_public
def ascontiguousarray(a, dtype=None):
    _memory(a)
    return asarray(a, dtype, "C")


@_public
def asfortranarray(a, dtype=None):
    _memory(a)
    return asarray(a, dtype, "F")


@_public
def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


@_public
def from_dlpack(array):
    capsule = array.__dlpack__(stream=1)
    if array.__dlpack_device__()[0] != arrays.DLPACK_CUDA or not isinstance(capsule, Capsule):
        raise BufferError("The array is not in device memory.")
    return ndarray(capsule.memory)


@_public
def concatenate(tup, axis=0):
    return computed(np.concatenate([_memory(a) for a in tup], axis))


@_public
def where(condition, x, y):
    return computed(np.where(_memory(condition), operand(x), operand(y)))


@_public
def flatnonzero(a):
    machine.counts.syncs += 1
    return computed(np.flatnonzero(_memory(a)))


@_public
def count_nonzero(a, axis=None):
    return computed(np.count_nonzero(_memory(a), axis))


@_public
def bincount(x, weights=None, minlength=None):
    machine.counts.syncs += 2  # CuPy checks the signs and reads the largest value
    if not x.size:
        raise ValueError("CuPy cannot take the largest value of an empty array.")
    weights = None if weights is None else _memory(weights)
    return computed(np.bincount(_memory(x), weights, minlength or 0))


@_public
def cumsum(a, axis=None, dtype=None):
    return computed(np.cumsum(_memory(a), axis, dtype))


@_public
def sort(a, axis=-1):
    return computed(np.sort(_memory(a), axis))


@_public
def unique(ar):
    machine.counts.syncs += 1
    return computed(np.unique(_memory(ar)))


@_public
def argsort(a, axis=-1):
    return computed(np.argsort(_memory(a), axis, kind="stable"))


@_public
def lexsort(keys):
    return computed(np.lexsort(_memory(keys)))


@_public
def searchsorted(a, v, side="left"):
    return computed(np.searchsorted(_memory(a), _memory(v), side))


@_public
def corrcoef(a, *, rowvar=True):
    return computed(np.corrcoef(_memory(a), rowvar=rowvar))


@_public
def fill_diagonal(a, val):
    machine.counts.operations += 1
    np.fill_diagonal(_memory(a), operand(val))


@_public
def matmul(a, b, /, *, out=None):
    """Where TF32 is allowed, float32 factors lose their last 13 bits, by the worst rounding."""
    a, b = _memory(a), _memory(b)
    if machine.compute_type == TF32 and a.dtype == b.dtype == np.float32:
        a, b = ((factor.view(np.uint32) & _TF32_BITS).view(np.float32) for factor in (a, b))
    return _result(a @ b, out)


def _ufunc(function):
    def apply(*args, out=None):
        if len(args) != function.nin:
            raise TypeError(f"{function.__name__} takes {function.nin} operands.")
        with np.errstate(all="ignore"):
            return _result(function(*map(operand, args)), out)

    return apply


def _reduction(name):
    def apply(a, axis=None, *, keepdims=False):
        return getattr(ndarray(_memory(a)), name)(axis, keepdims=keepdims)

    return apply


_UFUNCS = "abs fmax fmin isfinite isinf isnan maximum minimum sqrt"
FUNCTIONS.update({name: _ufunc(getattr(np, name)) for name in _UFUNCS.split()})
FUNCTIONS.update({name: _reduction(name) for name in arrays.REDUCTIONS})
