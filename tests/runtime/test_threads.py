import threading

import joblib
import pytest

from gpucore.runtime.threads import over_ranges, stream, thread_count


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
