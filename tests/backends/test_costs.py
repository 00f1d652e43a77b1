"""`backend="auto"` takes a GPU only where it should win."""

from types import SimpleNamespace

import pytest
from scipy import sparse

from gpucore.backends import choose_backend
from gpucore.backends.costs import Job


def columns(n, p):
    return Job.of_pairs(SimpleNamespace(shape=(n, p)), p * p / 2, n)


@pytest.mark.parametrize(
    ("job", "most_threads"),
    [
        (columns(100, 20_000), 0),
        (columns(100, 60_000), 2),
        (columns(100, 1_000_000), 64),
        (columns(10_000_000, 150), 0),  # the upload takes longer than the products
        (Job.of_pairs(sparse.eye_array(1_000_000, 20_000), 2e8, 1_000_000), 0),
        (Job.of_codes(13_541, 11_347, 9_400_000), 0),
        (Job.of_codes(1_000_000, 20_000, 1_000_000_000), 2),
        (Job.of_graph(1_000_000), 0),
        (Job.of_graph(30_000_000), 64),
    ],
)
def test_which_jobs_gain(job, most_threads):
    counts = [2, 16, 64]
    assert [job.gains_from_a_gpu(n) for n in counts] == [n <= most_threads for n in counts]


def test_a_job_that_does_not_fit_the_gpu_stays_on_the_host(simulator):
    assert choose_backend("auto", None, Job(1e20, 0, 1e6), 1).name == "cuda"
    assert choose_backend("auto", None, Job(1e20, 0, 1e13), 1).name == "cpu"
