"""The simulated device agrees with NumPy, counts rightly, and catches planted faults."""

from pathlib import Path

import numpy as np
import pytest

from gpucore.backends.cuda.sources import kernel_folder
from tests.softgpu.machine import Counts
from tests.softgpu.translate import translate

FILES = kernel_folder() / "mma.cuh", Path(__file__).with_name("planted.cu")


@pytest.fixture
def launch(simulator, cupy):
    module = cupy.RawModule(code="".join(path.read_text() for path in FILES))

    def launch(name, grid, n_threads, *args):
        module.get_function(name)(grid, (n_threads,), args)

    with cupy.cuda.using_allocator(None):  # so that each array has its true bounds
        yield launch


@pytest.mark.parametrize(
    "work",
    [
        lambda xp, x, k: x.sum(),
        lambda xp, x, k: xp.cumsum(k),
        lambda xp, x, k: xp.flatnonzero(x > 0),
        lambda xp, x, k: xp.log1p(xp.exp(x)),
        lambda xp, x, k: xp.searchsorted(xp.sort(x), x),
        lambda xp, x, k: (k - 25) // 7,
        lambda xp, x, k: x.reshape(50, 100) @ x.reshape(50, 100).T,
    ],
)
def test_cupy_agrees_with_numpy(cupy, work):
    rng = np.random.default_rng(0)
    x, k = rng.normal(size=5000), rng.integers(50, size=5000)
    found = work(cupy, cupy.asarray(x), cupy.asarray(k))
    np.testing.assert_allclose(found.get(), work(np, x, k), rtol=1e-11)


def test_work_and_memory_are_counted(simulator, cupy):
    simulator.reset(memory=20_000)
    values = cupy.asarray(np.ones(1024))
    values += values
    assert values[:10].get().tolist() == [2] * 10
    assert simulator.counts == Counts(0, operations=1, syncs=1, bytes_up=8192, bytes_down=80)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(2000)


def test_new_memory_holds_rubbish(launch, cupy):
    assert cupy.empty(100, np.int32).get().all()


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_missing_barrier_gives_a_wrong_result(launch, cupy, is_sound):
    values = cupy.arange(128, dtype=np.int32)
    launch("reverse", (2,), 64, values, is_sound)
    expected = np.arange(128).reshape(2, 64)[:, ::-1].ravel()
    assert np.array_equal(values.get(), expected) == is_sound


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_missing_retry_loses_updates(launch, cupy, is_sound):
    total = cupy.zeros(1, np.int32)
    launch("count", (3,), 64, total, is_sound)
    assert (total.item() == 192) == is_sound


def test_blocks_and_threads_run_once_each_in_a_seeded_order(simulator, launch, cupy):
    def order(seed):
        simulator.reset(seed=seed)
        found = cupy.empty(50 * 32, np.int32)
        launch("record", (10, 5), 32, found, cupy.zeros(1, np.int32))
        return found.tolist()

    assert order(0) == order(0) != order(1)
    assert order(0) != sorted(order(0)) == list(range(1600))


def test_faults_are_caught_and_named(launch, cupy):
    values, on_host = cupy.zeros(127, np.int32), np.zeros(2, np.int32)
    for call, message in [
        (("reverse", (2,), 64, values, True), "outside any allocation.* in reverse"),
        (("reverse", (1,), 65, values, True), "bad shared access"),
        (("write_pair", (1,), 1, values, np.int32(1)), "misaligned"),
        (("write_pair", (1,), 1, on_host.ctypes.data, np.int32(0)), "outside any allocation"),
        (("shuffle_beside_a_barrier", (1,), 64, values), "wait for each other"),
        (("multiply_once", (1,), 32, values, values, values, np.int32(5)), "without all 32 lanes"),
        (("reverse", (1, 65536), 64, values, True), "invalid launch"),
        (("reverse", (1,), 1025, values, True), "invalid launch"),
    ]:
        with pytest.raises(cupy.cuda.driver.CUDADriverError, match=message):
            launch(*call)


def test_mma_follows_the_fragment_layout_of_the_ptx_isa(launch, cupy):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-9, 10, shape) for shape in [(16, 16), (16, 8), (16, 8)])
    group, member = (part[:, None] for part in divmod(np.arange(32), 4))
    i = np.arange(8)
    in_a = group + 8 * np.isin(i, [2, 3, 6, 7]), 2 * member + (i & 1) + 8 * (i >= 4)
    i = np.arange(4)
    in_b = 2 * member + (i & 1) + 8 * (i >= 2), group
    in_c = group + 8 * (i >= 2), 2 * member + (i & 1)
    halves = [cupy.asarray(x.astype(np.float16).view(np.uint32)) for x in (a[in_a], b[in_b])]
    sums = cupy.asarray(c[in_c].astype(np.float32))
    launch("multiply_once", (1,), 32, *halves, sums, np.int32(32))
    assert np.array_equal(sums.get(), (a @ b + c)[in_c])


@pytest.mark.parametrize("line", ["sad.u32 %r1, %r2, %r3, %r4", "add.cc.u32 %r1, %r2, %r3"])
def test_an_unknown_instruction_is_an_error(line):
    with pytest.raises(NotImplementedError, match=line):
        translate(f".entry kernel() {{ {line}; }}")
