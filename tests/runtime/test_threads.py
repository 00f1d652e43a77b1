import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info

from gpucore.exceptions import ParameterError
from gpucore.runtime.threads import over_ranges, serial_blas, stream, thread_count


def test_n_jobs_reads_as_in_scikit_learn():
    cores = joblib.cpu_count()
    counts = [thread_count(n_jobs) for n_jobs in (None, 3, -1, -2, -10_000)]
    assert counts == [1, 3, cores, max(cores - 1, 1), 1]


@pytest.mark.parametrize("size", [0, 1, 10, 1001])
def test_ranges_cover_everything_once(size):
    parts = over_ranges(range, size, n_threads=3, grain=7)
    assert [i for part in parts for i in part] == list(range(size))


def test_an_interrupt_leaves_the_remaining_work_undone_and_no_thread_behind():
    started = []

    def work(item):
        started.append(item)
        if item == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(stream(work, range(10_000), 2))
    assert len(started) < 20
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gpucore")]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_serial_for_any_thread_until_the_last_one_leaves():
    with ThreadPoolExecutor(1) as other:
        ordinary = blas_threads()
        with serial_blas():
            assert set().union(*stream(lambda _: blas_threads(), range(4), 2)) == {1}
        late = serial_blas()
        with serial_blas():
            other.submit(late.__enter__).result()
        assert blas_threads() == {1}
        other.submit(late.__exit__, None, None, None).result()
        assert blas_threads() == ordinary
        assert other.submit(serial_blas()(blas_threads)).result() == {1}
        assert blas_threads() == ordinary


@pytest.mark.parametrize("n_jobs", [0, 1.5, True, "all"])
def test_a_bad_n_jobs_is_named(n_jobs):
    with pytest.raises(ParameterError, match="non-zero integer") as error:
        thread_count(n_jobs)
    assert error.value.parameters == ("n_jobs",)
