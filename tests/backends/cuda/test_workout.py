"""The workout that compute-sanitizer checks reaches every kernel."""

from gpucore.backends.cuda import fused
from gpucore.backends.cuda.sources import kernel_names
from tests.backends.cuda import workout


def test_every_kernel_runs_and_stays_within_its_arrays(simulator, device_setup, monkeypatch):
    monkeypatch.setattr(fused, "_verdicts", {})  # the probe has kernels of its own
    workout.work()
    assert set(kernel_names()) - set(simulator.launched) == set()
