"""Import time, the first fit ever, a second process, and the wait after Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import measure, report, verify

_FIT = """
import time, numba.core.event, gpucore
X, model = gpucore.datasets.make_modules(100, 2000).X, gpucore.CoreClustering(backend="cpu")
start = time.perf_counter()
with numba.core.event.install_recorder("numba:compile") as compiled:
    model.fit(X)
print(time.perf_counter() - start, len(compiled.buffer) // 2, model.n_clusters_)
"""
_INTERRUPTED = """
import signal, gpucore
from gpucore.datasets import make_modules, make_roads
signal.signal(signal.SIGINT, signal.default_int_handler)
model = gpucore.CoreClustering(min_cluster_size=30, min_coherence=0.6, backend="cpu")
model.fit({small})
X = {large}
try:
    print("started", flush=True)
    while True:
        model.fit(X)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


def run(out: Path, quick: bool) -> None:
    imports = ("import sklearn.cluster", "import gpucore", "from gpucore import CoreClustering")
    seconds = [measure(partial(_python, code), 1 if quick else 7).best for code in imports]
    rows = [
        {"work": code, "seconds": took, "x_sklearn": took / seconds[0]}
        for code, took in zip(imports, seconds, strict=True)
    ]
    with tempfile.TemporaryDirectory() as cache:
        environment = {} if quick else {"NUMBA_CACHE_DIR": cache}
        first, second = (_python(_FIT, **environment).split() for _ in range(2))
    verify(first[2] == second[2] != "0", "both processes find the same clusters")
    for work, (took, compiled, _) in {"first fit ever": first, "second process": second}.items():
        rows.append({"work": work, "seconds": float(took), "functions_compiled": int(compiled)})
    inputs = {
        "make_modules(100, {}).X": (1000, 100_000),
        "gpucore.Graph.from_edges(*make_roads({}))": (50, 4900),
    }
    for code, (small, large) in inputs.items():
        small, large = code.format(small), code.format(small if quick else large)
        script = _INTERRUPTED.format(small=small, large=large)
        waits = [
            _wait_after_interrupt(script, delay) for delay in ([0.1] if quick else [0.2, 1, 3])
        ]
        rows.append({"work": f"Ctrl-C, {large}", "seconds": max(waits), "trials": waits})
    report("startup", rows, out)


def _python(code: str, **environment: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def _wait_after_interrupt(script: str, delay: float) -> float:
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(delay)
        child.send_signal(signal.SIGINT)
        timing = measure(child.stdout.readline, 1, warm=False)
    verify(timing.result.strip() == b"stopped", "the fit raises KeyboardInterrupt")
    return timing.best
