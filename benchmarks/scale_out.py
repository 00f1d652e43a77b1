"""One Dask worker process against two, on loopback, and the bytes that a fit moves."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.timing import measure, report, verify
from gpucore import CoreClustering
from gpucore.datasets import make_modules

TARGET = 1.6


def run(out: Path, quick: bool) -> None:
    from distributed import Client, LocalCluster

    n, p, trials = (100, 12_000, 1) if quick else (100, 60_000, 3)
    X = make_modules(n, p).X

    def fit(**options: Any) -> CoreClustering:
        model = CoreClustering(min_cluster_size=30, min_coherence=0.6, backend="cpu", **options)
        return model.fit(X)

    timings = {"no client, 1 thread": measure(partial(fit, n_jobs=1), trials)}
    timings["no client, 2 threads"] = measure(partial(fit, n_jobs=2), trials)
    traffic = {}
    for n_workers, name in ((1, "1 worker"), (2, "2 workers")):
        with (
            LocalCluster(
                n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            fit(client=client)  # the workers load their compiled code
            before = _counters(client)
            timings[name] = measure(partial(fit, client=client, n_jobs=2), trials, warm=False)
            total, between, returned = (_counters(client) - before) / trials / 1e6
        traffic[name] = {
            "MB on loopback": total,
            "MB between workers": between,
            "MB returned": returned,
        }

    reference, rows = timings["no client, 1 thread"].result, []
    for name, timing in timings.items():
        model = timing.result
        verify(np.array_equal(model.labels_, reference.labels_), f"{name} gives the same labels")
        verify(np.array_equal(model.forest_.edges, reference.forest_.edges), f"{name}: same forest")
        speed_up = timings["1 worker"].best / timing.best
        rows.append(
            {"run": name, "seconds": timing.best, "speed-up over 1 worker": speed_up}
            | traffic.get(name, {})
            | {"trials": timing.trials}
        )
    report("scale_out", rows, out, input=f"modules({n}, {p})", data_bytes=X.nbytes, target=TARGET)
    print(f"The data is {X.nbytes / 1e6:.1f} MB. The target for 2 workers is {TARGET}x.")


def _counters(client: Any) -> np.ndarray:
    """Count the bytes on loopback (Linux), from worker to worker, and back to the client."""
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
    sent = [(entry["who"] in logs, entry["total"]) for log in logs.values() for entry in log]
    between = sum(size for to_worker, size in sent if to_worker)
    loopback = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return np.array([loopback, between, sum(size for _, size in sent) - between])
