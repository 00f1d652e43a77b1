"""Fits on Dask clusters that listen on loopback only."""

import os
import pickle
import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from scipy import sparse
from sklearn.base import clone

from gpucore import CoreClustering, Graph, maximum_spanning_forest
from gpucore.backends import BackendUnavailableError
from gpucore.backends.cpu.similarity import CpuCorrelation
from gpucore.backends.dask import backend as distributed
from gpucore.backends.dask import crew, worker
from gpucore.backends.dask.strips import strips
from gpucore.backends.interface import Sweep
from gpucore.datasets import make_simulation
from tests import oracle, samples

X = np.random.default_rng(0).permutation(make_simulation([20] * 25, n_samples=30).X, axis=1)
OPTIONS = {"min_cluster_size": 12, "min_coherence": 0.65}


@contextmanager
def local_client(n_workers=2, **options):
    options = {"processes": False, "threads_per_worker": 1, "protocol": "tcp://"} | options
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its health page: any port
    with (
        LocalCluster(
            n_workers=n_workers, host="127.0.0.1", dashboard_address=None, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def processes():
    with local_client(processes=True) as client:
        yield client


@pytest.fixture
def threads():
    """Workers inside this process, where they can be watched."""
    with local_client() as client:
        yield client


@pytest.fixture(autouse=True)
def small_strips(monkeypatch):
    monkeypatch.setattr(distributed, "STRIP_WORK", 2e5)


def assert_same_fit(client, data=X, **options):
    options = OPTIONS | options
    shared = CoreClustering(client=client, **options).fit(data)
    alone = CoreClustering(**options | {"backend": "cpu"}).fit(data)
    assert alone.n_clusters_ > 1
    assert shared.min_coherence_ == alone.min_coherence_
    assert shared.summary().equals(alone.summary())
    np.testing.assert_array_equal(shared.labels_, alone.labels_)
    np.testing.assert_array_equal(shared.forest_.edges, alone.forest_.edges)


def finished(client):
    """Count the tasks that each function has ended, by the scheduler's log."""
    log = client.cluster.scheduler.transition_log
    return Counter(t.key.partition("-")[0] for t in log if t.finish == "memory")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def recorded(*args, **kwargs):
        calls.append((args, kwargs, original(*args, **kwargs)))
        return calls[-1][2]

    monkeypatch.setattr(owner, name, recorded)
    return calls


def on_first_strip(monkeypatch, action):
    """Call `action` on the client when it first waits for a strip."""
    wait, actions = crew.Crew._wait, [action]

    def interrupted(crew, futures, workers):
        if actions and "strip" in futures[0].key:
            actions.pop()()
        wait(crew, futures, workers)

    monkeypatch.setattr(crew.Crew, "_wait", interrupted)


class Kill(WorkerPlugin):
    """Kills the worker at one address as it starts its second strip."""

    def __init__(self, address):
        self.address, self.started = address, 0

    def setup(self, worker):
        self.is_victim = worker.address == self.address

    def transition(self, key, start, finish, **kwargs):
        self.started += finish == "executing" and "strip" in key
        if self.is_victim and self.started == 2:
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("method", ["hybrid", "standard", "greedy"])
def test_worker_processes_give_the_single_machine_result(processes, method):
    before = finished(processes)["gpucore_run_strip"]
    assert_same_fit(processes, method=method)
    assert finished(processes)["gpucore_run_strip"] >= before + 8


def test_a_killed_worker_does_not_lose_the_fit(processes):
    victim = min(processes.nthreads())
    processes.register_plugin(Kill(victim))
    assert_same_fit(processes)
    assert victim not in processes.nthreads()


def test_the_fit_survives_the_loss_of_every_worker(threads, monkeypatch):
    first = set(threads.nthreads())

    def replace_workers():
        threads.cluster.scale(0)
        wait_until(lambda: not threads.cluster.workers and not threads.nthreads())
        threads.cluster.scale(1)

    on_first_strip(monkeypatch, replace_workers)
    assert_same_fit(threads)
    assert not first & set(threads.nthreads())


@pytest.mark.parametrize("kind", ["copies", "gaps"])
def test_hard_data_matches_the_oracle(threads, small_buffers, monkeypatch, kind):
    monkeypatch.setattr(distributed, "STRIP_WORK", 5e3)
    data = samples.data(kind, 0)
    W = oracle.weights(data, signed=True)
    found = maximum_spanning_forest(sparse.csc_array(data), signed=True, client=threads)
    assert oracle.edge_list(found) == oracle.forest(W)
    options = {"min_cluster_size": 4, "min_coherence": 0.3, "method": "greedy", "signed": True}
    oracle.assert_matches(CoreClustering(client=threads, **options).fit(data), W)
    assert finished(threads)["gpucore_merge"] > 1


def test_data_goes_out_once_and_one_forest_comes_back_a_round(threads, monkeypatch):
    monkeypatch.setattr(crew, "_STRIPS_PER_THREAD", 10)
    sent, fetched = spy(monkeypatch, threads, "scatter"), spy(monkeypatch, threads, "_gather")
    rounds, attempt = [], crew.Crew._attempt

    def after_tidying(*args):
        threads.amm.run_once()  # drops the spare replicas of every key
        rounds.append(attempt(*args))
        return rounds[-1]

    monkeypatch.setattr(crew.Crew, "_attempt", after_tidying)
    assert_same_fit(threads, min_coherence="auto", min_cluster_size=3)

    assert Counter(type(args[0][0]) for args, _, _ in sent) == {
        worker.Holding: 1,
        Sweep: len(rounds),
    }
    logs = [each.transfer_incoming_log for each in threads.cluster.workers.values()]
    sizes = [size for log in logs for transfer in log for size in transfer["keys"].values()]
    assert sum(size >= X.nbytes for size in sizes) == 1  # from the first worker to the second
    assert len(fetched) == len(rounds) > 0
    assert finished(threads)["gpucore_merge"] > len(rounds)  # some rounds merged in two levels
    assert all(edges.size < X.shape[1] for edges in rounds)


def test_small_jobs_stay_on_the_client(threads, monkeypatch):
    monkeypatch.undo()
    assert_same_fit(threads)
    assert not finished(threads)


def test_the_cluster_is_left_empty_after_a_fit_and_after_ctrl_c(threads, monkeypatch):
    def is_empty():
        workers = threads.cluster.workers.values()
        return not threads.cluster.scheduler.tasks and not any(each.data for each in workers)

    def interrupt():
        assert not is_empty()
        raise KeyboardInterrupt

    model = CoreClustering(client=threads, **OPTIONS).fit(X)
    wait_until(is_empty)
    on_first_strip(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(X)
    wait_until(is_empty)
    assert caught.traceback  # as in a notebook, the interrupted frames are still alive


def test_running_strips_take_one_core_and_stop_on_ctrl_c(threads, monkeypatch):
    started, stopped = [], []

    def endless(similarity, sweep, advance):
        started.append(similarity.backend.n_threads)
        try:
            wait_until(lambda: advance(1))
        except worker.LostDataError:
            stopped.append(True)
            raise

    def interrupt():
        wait_until(lambda: len(started) == 2)
        raise KeyboardInterrupt

    monkeypatch.setattr(CpuCorrelation, "candidates", endless)
    monkeypatch.setattr("gpucore.core.forest.SMALL_SWEEP", 500)
    on_first_strip(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        CoreClustering(client=threads, n_jobs=4, **OPTIONS).fit(X)
    wait_until(lambda: len(stopped) == 2)
    assert started == [1, 1]


@pytest.mark.parametrize("mark", ["resource", "dask-cuda", None])
def test_only_workers_that_were_given_a_gpu_use_it(simulator, monkeypatch, mark):
    monkeypatch.setattr(distributed, "STRIP_WORK", 5e4)
    chosen = spy(monkeypatch, worker, "choose_backend")
    with local_client(1, resources={"GPU": 1} if mark == "resource" else None) as client:
        if mark == "dask-cuda":
            plugin = type("CUDFSetup", (WorkerPlugin,), {"__module__": "dask_cuda.plugins"})
            client.cluster.workers[0].plugins["setup"] = plugin()
        assert_same_fit(client, samples.data("modules", 0, p=120), min_cluster_size=5)
    assert [backend.name for _, _, backend in chosen] == ["cuda" if mark else "cpu"]


def test_device_data_and_a_named_back_end_reach_the_workers(simulator, rapids, monkeypatch):
    import cupy

    monkeypatch.setattr(distributed, "STRIP_WORK", 5e4)
    chosen = spy(monkeypatch, worker, "choose_backend")
    data = cupy.asarray(samples.data("modules", 0, p=120))
    with local_client(1) as client:
        assert_same_fit(client, data, min_cluster_size=5, backend="rapids")
    assert [backend.name for _, _, backend in chosen] == ["rapids"]


def test_an_error_on_a_worker_reaches_the_caller(threads, monkeypatch):
    def refuse(*args, **kwargs):
        raise BackendUnavailableError("No NVIDIA driver was found.")

    monkeypatch.setattr(worker, "choose_backend", refuse)
    with pytest.raises(BackendUnavailableError, match="driver"):
        CoreClustering(client=threads, **OPTIONS).fit(X)


def test_models_with_a_client_clone_and_pickle(threads):
    model = CoreClustering(client=threads, **OPTIONS).fit(X)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "labels_")
    restored = pickle.loads(pickle.dumps(model))
    assert (restored.client, model.client) == (None, threads)
    assert restored.summary().equals(model.summary())


def test_unusable_clients_and_inputs_are_refused(monkeypatch):
    monkeypatch.setattr(crew, "WORKER_WAIT", 0.05)
    with local_client(0) as client:
        model = CoreClustering(client=client, **OPTIONS)
        with pytest.raises(RuntimeError, match="no worker"):
            model.fit(X)
        with pytest.raises(ValueError, match="client=None"):
            model.fit(Graph.from_edges(*samples.graph(0)))
        with pytest.raises(ValueError, match="client=None"):
            clone(model).set_params(similarity="precomputed").fit(np.eye(3))
        with pytest.raises(ValueError, match=r"LocalCluster.*Client\(cluster\)"):
            CoreClustering(client=client.cluster).fit(X)
    with pytest.raises(ValueError, match="client is closed"):
        model.fit(X)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"\[dask\]"):
        model.fit(X)


@pytest.mark.parametrize("rows", [None, np.arange(5)])
@pytest.mark.parametrize(("start", "stop"), [(0, 60_000), (900, 7001), (0, 3)])
def test_strips_cover_a_sweep_with_equal_areas(rows, start, stop):
    spans = strips(Sweep(None, None, None, rows, start, stop), 8)
    assert [j for span in spans for j in range(*span)] == list(range(start, stop))
    areas = [sum(j if rows is None else 5 for j in range(*span)) for span in spans]
    assert len(spans) == min(8, stop - start)
    assert stop < 8 or max(areas) < 1.01 * min(areas)
