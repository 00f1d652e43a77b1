"""The stand-in offers nothing that CuPy lacks, and refuses what CuPy refuses or gets wrong."""

import inspect
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gpucore.data.inputs.arrays import as_cupy, is_on_device, to_host
from tests.emulator import emulated_cupy, standin
from tests.emulator.functions import FUNCTIONS


def keywords(function):
    """Return the names of a function's parameters; Cython gives them only in the docstring."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        listed = function.__doc__.partition("(")[2].partition("\n")[0]
        return re.findall(r"(\w+)(?:=[^,]*)?[,)]", listed)
    return [
        each.name for each in found if each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)
    ]


def public(value):
    return [name for name in dir(value) if not name.startswith("_") and name != "machine"]


@pytest.fixture
def real():
    import cupy

    assert cupy is not standin
    return cupy


def test_every_name_exists_in_cupy(real):
    def missing(ours, theirs):
        for name in public(ours):
            if not hasattr(theirs, name):
                yield name
            elif isinstance(getattr(ours, name), SimpleNamespace):
                yield from missing(getattr(ours, name), getattr(theirs, name))

    assert list(missing(standin, real)) == []
    assert list(missing(standin._core._routines_linalg, real._core._routines_linalg)) == []
    assert set(vars(standin.ndarray)) - set(dir(real.ndarray)) <= {
        "__module__",
        "__weakref__",
        "__dict__",
        "__firstlineno__",
        "__static_attributes__",
        "_view_or_copy",
    }
    assert list(missing(standin.get_default_memory_pool(), real.cuda.MemoryPool)) == []
    assert list(missing(standin.cuda.get_current_stream(), real.cuda.Stream.null)) == []


def test_every_keyword_exists_in_cupy_and_in_the_same_order(real):
    pairs = [(function, getattr(real, name)) for name, function in FUNCTIONS.items()]
    pairs += [
        (getattr(standin.ndarray, name), getattr(real.ndarray, name))
        for name in public(standin.ndarray)
        if inspect.isfunction(getattr(standin.ndarray, name))
    ]
    pairs += [(standin.RawModule, real.RawModule)]
    for ours, theirs in pairs:
        wanted = [name for name in keywords(ours) if name != "self"]
        assert [name for name in keywords(theirs) if name in wanted] == wanted, theirs


@pytest.mark.parametrize(
    ("habit", "error"),
    [
        (lambda xp, a: np.asarray(a), TypeError),
        (lambda xp, a: a + np.arange(4), TypeError),
        (lambda xp, a: np.arange(4) + a, TypeError),
        (lambda xp, a: xp.sqrt([1.0, 4.0]), TypeError),
        (lambda xp, a: xp.concatenate([a, np.arange(4)]), TypeError),
        (lambda xp, a: xp.lexsort((a, a)), TypeError),
        (lambda xp, a: xp.argsort(a, stable=True), TypeError),
        (lambda xp, a: a.max(initial=0), TypeError),
        (lambda xp, a: range(a.max()), TypeError),
        (lambda xp, a: a.__setitem__(slice(None), np.arange(4)), TypeError),
        (lambda xp, a: a[xp.asarray([4])], IndexError),
        (lambda xp, a: a.__setitem__(xp.asarray([0, 0]), a[1:3].copy()), IndexError),
        (lambda xp, a: (a / 0).astype(np.int32), ValueError),
        (lambda xp, a: xp.asarray(np.array(["a"])), ValueError),
        (lambda xp, a: xp.errstate, AttributeError),
    ],
)
def test_numpy_habits_that_break_in_cupy_are_refused(emulator, habit, error):
    with pytest.raises(error):
        habit(emulator, emulator.arange(4))


def test_reductions_stay_on_the_device_and_empty_is_poisoned(emulator):
    assert isinstance(emulator.arange(4).sum(), emulator.ndarray)
    assert (emulator.empty(3, np.int32).get() > 2e9).all()
    assert (emulator.empty((2, 2), order="F").get() > 1e280).all()


def test_memory_is_limited_and_returns_with_the_last_view():
    with emulated_cupy(memory=1000) as cupy:
        view = cupy.empty(100)[:1]
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            cupy.zeros(100)
        del view
        assert cupy.zeros(100).nbytes == 800


def test_work_is_counted(emulator):
    values = emulator.asarray(np.arange(10.0))
    assert float(values[2:].sum()) == 44
    assert vars(emulator.machine.counts) == {
        "launches": 0,
        "operations": 1,
        "syncs": 1,
        "bytes_up": 80,
        "bytes_down": 8,
    }


def test_tf32_lowers_the_precision_of_products(cupy, request):
    a = cupy.full((512, 512), 1 + 2.0**-13, np.float32)
    assert cupy.matmul(a, a).min() > 512
    request.getfixturevalue("tf32")
    assert cupy.matmul(a, a).max() == 512


@pytest.mark.parametrize("protocol", ["dlpack", "array interface"])
def test_other_libraries_arrays_are_viewed_in_place(cupy, protocol):
    values = cupy.arange(12.0).reshape(3, 4)[:, ::2]
    members = {"__cuda_array_interface__": values.__cuda_array_interface__}
    if protocol == "dlpack":
        members = {name: getattr(values, name) for name in ("__dlpack__", "__dlpack_device__")}
    foreign = type("Tensor", (), members)()
    assert is_on_device(foreign)
    assert as_cupy(foreign).data.ptr == values.data.ptr
    assert np.array_equal(to_host(foreign), values.get())


def test_the_real_module_comes_back(real):
    with emulated_cupy(), emulated_cupy():
        assert sys.modules["cupy"] is standin
    assert sys.modules["cupy"] is real
