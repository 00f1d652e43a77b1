"""The emulator runs sound kernels, and catches the faults planted in their twins."""

import subprocess
import sys

import numpy as np
import pytest

from tests.emulator.kernels import HERE, KernelFault, RawModule, sanitizer_environment

CODE = (HERE / "planted.cu").read_text()


def kernel(name):
    return RawModule(CODE, options=("--fmad=false",)).get_function(name)


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_missing_barrier_gives_a_wrong_result(emulator, is_sound):
    values = emulator.arange(128, dtype=np.int32)
    kernel("reverse")((2,), (64,), (values, np.bool_(is_sound)))
    expected = np.arange(128).reshape(2, 64)[:, ::-1].ravel()
    assert np.array_equal(values.get(), expected) == is_sound


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_missing_retry_loses_updates(emulator, is_sound):
    total = emulator.zeros(1, np.int32)
    kernel("count")((3,), (64,), (total, np.bool_(is_sound)))
    assert (total.item() == 192) == is_sound


def test_blocks_and_threads_run_once_each_in_a_shuffled_order(emulator):
    order, cursor = emulator.empty(50 * 32, np.int32), emulator.zeros(1, np.int32)
    kernel("record")((10, 5), (32,), (order, cursor))
    blocks, threads = divmod(order.get(), 32)
    assert sorted(order.tolist()) == list(range(1600))
    assert (np.diff(blocks) < 0).any()
    assert (np.diff(threads[:32]) < 0).any()


@pytest.mark.parametrize(
    ("fault", "message"), [(0, "have returned"), (1, "have returned"), (2, "different barriers")]
)
def test_divergence_at_a_barrier_or_mma_is_caught(emulator, fault, message):
    with pytest.raises(KernelFault, match=message):
        kernel("diverge")((2,), (64,), (np.int32(fault),))
    kernel("diverge")((2,), (64,), (np.int32(-1),))


def test_mma_follows_the_fragment_layout_of_the_ptx_isa(emulator):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-9, 10, shape) for shape in [(16, 16), (16, 8), (16, 8)])
    group, member = (part[:, None] for part in divmod(np.arange(32), 4))
    i = np.arange(8)
    in_a = group + 8 * np.isin(i, [2, 3, 6, 7]), 2 * member + (i & 1) + 8 * (i >= 4)
    i = np.arange(4)
    in_b = 2 * member + (i & 1) + 8 * (i >= 2), group
    in_c = group + 8 * (i >= 2), 2 * member + (i & 1)
    halves = [emulator.asarray(x.astype(np.float16).view(np.uint32)) for x in (a[in_a], b[in_b])]
    sums = emulator.asarray(c[in_c], np.float32)
    kernel("multiply_once")((1,), (32,), (*halves, sums))
    assert np.array_equal(sums.get(), (a @ b + c)[in_c])


def test_arguments_that_cupy_would_misread_are_refused(emulator):
    values, yes = emulator.zeros(128, np.int32), np.bool_(True)
    for grid, block, args, message in [
        ((1,), (64,), (values, 1), "argument 1"),
        ((1,), (64,), (values.astype(np.int64), yes), "argument 0"),
        ((1,), (64,), (values.view(np.float32), yes), "argument 0"),
        ((1,), (64,), (values[::2], yes), "strides"),
        ((1,), (64,), (values,), "takes 2 arguments"),
        ((0,), (64,), (values, yes), "invalid grid"),
        ((1, 65536), (64,), (values, yes), "invalid grid"),
        ((1,), (1025,), (values, yes), "invalid grid"),
    ]:
        with pytest.raises(KernelFault, match=message):
            kernel("reverse")(grid, block, args)
    with pytest.raises(TypeError, match="Unsupported type"):
        kernel("reverse")((1,), (64,), (values.get(), yes))


@pytest.mark.parametrize(
    ("size", "threads", "report"), [(63, 64, "heap-buffer-overflow"), (65, 65, "out of bounds")]
)
def test_the_sanitizers_catch_overruns_of_global_and_shared_memory(size, threads, report):
    script = (
        "import numpy as np; from tests.emulator import standin as cupy\n"
        f"code = open({str(HERE / 'planted.cu')!r}).read()\n"
        "run = cupy.RawModule(code, options=('--fmad=false',)).get_function('reverse')\n"
        f"run((1,), ({threads},), (cupy.zeros({size}, np.int32), True))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=HERE.parents[1],
        env=sanitizer_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert report in result.stderr
