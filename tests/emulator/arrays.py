"""A stand-in for `cupy.ndarray`. It is no NumPy array, and it does not mix with one.

Where CuPy gives an undefined or silently wrong result, this raises instead.
"""

import operator
from types import SimpleNamespace

import numpy as np

from tests.emulator.machine import machine

SCALARS = (bool, int, float, np.generic)
DLPACK_CUDA = 2


class Capsule:
    """What `__dlpack__` exports. Like real device memory, NumPy cannot import it."""

    def __init__(self, memory):
        self.memory = memory


class ndarray:
    """An array in emulated device memory, which `_memory` holds."""

    __module__ = "cupy"
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, memory):
        self._memory = memory

    @property
    def data(self):
        return SimpleNamespace(ptr=self._memory.ctypes.data if self.size else 0)

    @property
    def device(self):
        return SimpleNamespace(id=0)

    @property
    def T(self):
        return ndarray(self._memory.T)

    @property
    def __cuda_array_interface__(self):
        return {**self._memory.__array_interface__, "stream": 1}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return Capsule(self._memory)

    def __dlpack_device__(self):
        return DLPACK_CUDA, 0

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __repr__(self):
        return repr(self._memory)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __reduce__(self):
        return uploaded, (self.get(),)

    def __getitem__(self, key):
        key, is_basic = _index(key)
        return ndarray(self._memory[key]) if is_basic else computed(self._memory[key])

    def __setitem__(self, key, value):
        (key, is_basic), value = _index(key), operand(value)
        machine.counts.operations += 1
        self._memory[key] = value
        if not is_basic and np.ndim(value):
            written = self._memory[key]
            wanted = np.broadcast_to(value, written.shape).astype(written.dtype)
            if not np.array_equal(written, wanted, equal_nan=True):
                raise IndexError("Assignment through repeated indices has no defined winner.")

    def get(self, *, order="C", out=None):
        machine.counts.syncs += 1
        machine.counts.bytes_down += self.nbytes
        if out is None:
            return self._memory.copy(order)
        if (out.dtype, out.shape) != (self.dtype, self.shape) or not out.flags.c_contiguous:
            raise TypeError("`out` must be a contiguous NumPy array of the same dtype and shape.")
        out[...] = self._memory
        return out

    def set(self, arr):
        if not isinstance(arr, np.ndarray) or (arr.dtype, arr.shape) != (self.dtype, self.shape):
            raise TypeError("Only a NumPy array of the same dtype and shape can be set.")
        if not self.flags.c_contiguous:
            raise RuntimeError("Cannot set to non-contiguous array")
        machine.counts.syncs += 1
        machine.counts.bytes_up += self.nbytes
        self._memory[...] = arr

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def nonzero(self):
        machine.counts.syncs += 1
        return tuple(map(computed, self._memory.nonzero()))

    def fill(self, value):
        self[...] = value

    def copy(self, order="C"):
        return computed(self._memory.copy(order))

    def astype(self, dtype, order="K", copy=True):
        if self.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            limits = np.iinfo(dtype)
            if not ((self._memory >= limits.min) & (self._memory <= limits.max)).all():
                raise ValueError("CuPy and NumPy cast floats outside an integer's range unlike.")
        return self._view_or_copy(self._memory.astype(dtype, order, copy=copy))

    def reshape(self, *shape):
        return self._view_or_copy(self._memory.reshape(*shape))

    def ravel(self, order="C"):
        return self._view_or_copy(self._memory.ravel(order))

    def view(self, dtype=None):
        return ndarray(self._memory.view(dtype or self.dtype))

    def _view_or_copy(self, result):
        return ndarray(result) if np.may_share_memory(result, self._memory) else computed(result)


def allocated(values):
    """Place a NumPy result, which nothing else refers to, in device memory."""
    values = np.asarray(values)
    if values.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {values.dtype}")
    if values.base is not None:
        values = values.copy("K")
    machine.allocate(values)
    return ndarray(values)


def computed(values):
    """Return the result of one of CuPy's own kernels. A scalar stays on the device too."""
    machine.counts.operations += 1
    return allocated(values)


def uploaded(values, dtype=None, order="K"):
    """Copy host values to the device."""
    array = allocated(np.array(values, dtype, order=order))
    machine.counts.bytes_up += array.nbytes
    return array


def operand(value):
    """Return what NumPy should compute with; as in CuPy, lists and NumPy arrays are refused."""
    if isinstance(value, ndarray):
        return value._memory
    if isinstance(value, SCALARS):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def _index(key):
    """Return NumPy's key, and whether it selects a view. NumPy raises where CuPy would wrap."""
    parts, is_basic = [], True
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, list | np.ndarray):
            part = uploaded(part)
        if isinstance(part, ndarray):
            machine.counts.syncs += part.dtype == bool  # the size of the result must be read
            part, is_basic = part._memory, False
        parts.append(part)
    if is_basic and Ellipsis not in parts:
        parts.append(Ellipsis)
    return tuple(parts), is_basic


def _operator(function, reflected=False):
    def apply(*operands):
        values = [operand(value) for value in operands]
        with np.errstate(all="ignore"):
            return computed(function(*(reversed(values) if reflected else values)))

    return apply


def _in_place(function):
    def apply(self, other):
        machine.counts.operations += 1
        with np.errstate(all="ignore"):
            function(self._memory, operand(other))
        return self

    return apply


def _reduction(name):
    def apply(self, axis=None, *, keepdims=False):
        return computed(getattr(self._memory, name)(axis=axis, keepdims=keepdims))

    return apply


REDUCTIONS = ("all", "any", "argmax", "argmin", "max", "mean", "min", "sum")

for _name in ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_memory.{_name}")))
for _name in REDUCTIONS:
    setattr(ndarray, _name, _reduction(_name))
for _name in ("abs", "neg", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(ndarray, f"__{_name}__", _operator(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "rshift"):
    _function = getattr(operator, f"__{_name}__")
    setattr(ndarray, f"__{_name}__", _operator(_function))
    setattr(ndarray, f"__r{_name}__", _operator(_function, reflected=True))
    setattr(ndarray, f"__i{_name}__", _in_place(getattr(operator, f"__i{_name}__")))
