"""Start-up errors, memory limits, and the checks on every launch."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from gpucore import CoreClustering
from gpucore.backends import BackendUnavailableError, choose_backend, get_backend
from gpucore.backends.costs import Job
from gpucore.backends.cuda.forest import new_edges
from tests import samples
from tests.softgpu import has_real_gpu


def failing(error):
    def call(*args):
        raise error

    return call


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(BackendUnavailableError, match=r'need CuPy.*pip install "\.\[cuda13\]"'):
        get_backend("cuda")


@pytest.mark.parametrize(
    ("status", "driver", "message"),
    [
        (35, 0, "No NVIDIA driver"),
        (35, 12040, "supports CUDA 12.4, which is too old"),
        (100, 13000, "finds no GPU.*CUDA_VISIBLE_DEVICES"),
        (803, 13000, "could not start.*803"),
    ],
)
def test_no_working_device(cupy, monkeypatch, status, driver, message):
    runtime = cupy.cuda.runtime
    monkeypatch.setattr(runtime, "getDeviceCount", failing(runtime.CUDARuntimeError(status)))
    monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
    with pytest.raises(BackendUnavailableError, match=f'{message}.*backend="cpu"'):
        get_backend("cuda")
    assert choose_backend("auto", None, Job(1e20), 1).name == "cpu"


def test_the_advice_names_its_parameter_even_after_a_trip_from_a_worker(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(BackendUnavailableError) as caught:
        get_backend("cuda")
    message = pickle.loads(pickle.dumps(caught.value)).args[0]
    assert "Or use --backend cpu, " in message.for_command(lambda p: f"--{p.name} {p.value}")


def test_no_compiler(cupy, monkeypatch):
    monkeypatch.setattr("gpucore.backends.cuda.device._function", failing(OSError("libnvrtc.so")))
    with pytest.raises(BackendUnavailableError, match=r"cannot load a kernel.*libnvrtc"):
        get_backend("cuda")


def test_cupy_on_the_real_driver_starts_or_says_what_to_do():
    script = "from gpucore.backends import get_backend; get_backend('cuda')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if has_real_gpu():
        assert result.returncode == 0, result.stderr
    else:
        assert re.search("BackendUnavailableError: .*NVIDIA driver", result.stderr)


@pytest.mark.parametrize("kind", ["modules", "gaps"])
def test_a_fit_adapts_to_free_memory_or_says_what_to_do(simulator, kind):
    X = samples.data(kind, 0, 30, 900)
    options = {"min_cluster_size": 10, "min_coherence": 0.8}
    expected = CoreClustering(backend="cpu", **options).fit(X).labels_
    for memory in (100, X.nbytes, X.nbytes + 70_000):
        simulator.reset(memory)
        with pytest.raises(MemoryError, match=r'too little free memory.*backend="cpu"'):
            CoreClustering(backend="cuda", **options).fit(X)
    simulator.reset(2 << 20)  # the float32 matrix of all pairs would not fit
    assert np.array_equal(CoreClustering(backend="cuda", **options).fit(X).labels_, expected)


def test_only_device_memory_is_explained(cuda):
    with pytest.raises(MemoryError, match="too little free"), cuda.running():
        raise RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")
    with pytest.raises(MemoryError, match="on the host"), cuda.running():
        raise MemoryError("on the host")


def test_device_input_stays_there(simulator, cupy):
    X = cupy.asarray(samples.data("modules", 0, 3000, 60), np.float32).T.copy().T
    simulator.reset()
    assert CoreClustering(min_coherence=0.3).fit(X).backend_ == "cuda"
    counts = simulator.counts
    assert counts.bytes_up + counts.bytes_down < X.nbytes / 3


def test_large_uploads_skip_the_staging_buffer(cuda):
    values = np.arange(3_000_000).reshape(3, -1)[:, ::2]
    assert np.array_equal(cuda.device.resident(values).get(), values)


def test_arrays_of_any_kind_come_down_in_one_transfer(simulator, cupy):
    arrays = [np.ones(3, bool), np.arange(5, dtype=np.int32), np.empty(0), np.eye(3)[:, :2]]
    resident = [cupy.asarray(array) for array in arrays]
    cuda = get_backend("cuda")
    simulator.reset()
    found = cuda.fetch(*resident, resident[1][::2], resident[3][:, :1], resident[1].sum())
    assert simulator.counts.syncs == 1
    expected = [*arrays, arrays[1][::2], arrays[3][:, :1], np.array(10)]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.flags.aligned


def test_launches_refuse_arguments_that_a_kernel_would_misread(cuda, cupy):
    edges, keys = new_edges(cuda.device, 4), cupy.zeros(8, np.int64)
    for wrong in (keys[::2], keys.astype(np.int32), keys.get()):
        with pytest.raises(TypeError, match="keys must be a contiguous int64"):
            cuda.device.launch("forest.key_by_ends", 4, edges, wrong)
    with pytest.raises(TypeError, match="v must be a contiguous int32"):
        cuda.device.launch("forest.key_by_ends", 4, edges._replace(v=keys), keys)
    with pytest.raises(OverflowError):
        cuda.device.launch("labels.name_groups", 1, edges.u, np.int64(2**31), edges.v)
