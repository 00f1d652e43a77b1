"""Report what this machine offers, and check that its back ends agree."""

import platform
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import numpy as np

from gpucore.backends import BACKENDS, BackendUnavailableError, get_backend
from gpucore.backends.interface import METHODS
from gpucore.core.estimator import CoreClustering
from gpucore.datasets.synthetic import make_roads, make_simulation
from gpucore.runtime.optional import install_hint
from gpucore.values.graphs import Graph
from gpucore.version import __version__

_REQUIRED = ("numpy", "scipy", "numba", "pandas", "scikit-learn")
# A library's distribution, less any CUDA suffix, and the extra that installs it.
_OPTIONAL = {
    "cupy": "cuda{}",
    "cudf": "rapids{}",
    "cugraph": "rapids{}",
    "dask-cuda": "rapids{}",
    "distributed": "dask",
}
_SUFFIXES = ("", "-cuda12x", "-cuda13x", "-cu12", "-cu13")
_COMPARED = ("labels_", "coherence_", "representatives_")


def doctor() -> bool:
    """Print the driver, devices and libraries, then run small problems on every usable back end.

    A back end that cannot start is listed with what to install. Returns False if one that starts
    then fails, or differs in any bit from `cpu`, and otherwise True. The first run compiles.

    Examples
    --------
    >>> is_healthy = doctor()
    gpucore ...
    cpu          ok
    ...
    """
    _show("gpucore", f"{__version__} on Python {platform.python_version()}")
    _show("system", platform.platform())
    _show("required", ", ".join(f"{name} {_version(name)}" for name in _REQUIRED))
    driver = _show_hardware()
    for name, extra in _OPTIONAL.items():
        extra = extra.format(12 if 0 < driver < 13000 else 13)
        _show(name, _version(name) or f"not installed. {install_hint(extra)}")

    print()
    is_healthy, reference = True, {}
    for name in BACKENDS:
        try:
            get_backend(name)
            results = dict(_results(name))
        except BackendUnavailableError as error:
            _show(name, f"unavailable. {error}")
            continue
        except Exception as error:  # whatever broke, the other back ends still deserve a report
            _show(name, f"FAILED with {type(error).__name__}: {error}")
            is_healthy = False
            continue
        if name == "cpu":
            reference = results
        differing = [key for key in reference if not np.array_equal(results[key], reference[key])]
        if differing:
            _show(name, f"FAILED: differs from cpu in {', '.join(differing)}")
            is_healthy = False
        else:
            _show(name, "ok, identical to cpu" if reference and name != "cpu" else "ok")
    return is_healthy


def _show(topic: str, finding: str) -> None:
    print(f"{topic:<12} {finding}", flush=True)


def _version(name: str) -> str:
    """List every installed build, since two builds of one library break each other."""
    found = []
    for suffix in _SUFFIXES:
        for distribution in metadata.distributions(name=name + suffix):
            found.append(distribution.version + (f" ({name}{suffix})" if suffix else ""))
    return " and ".join(dict.fromkeys(found))


def _show_hardware() -> int:
    """Print the driver and devices; return the driver's CUDA version, or 0 if it is unknown."""
    driver = 0
    try:
        import cupy

        runtime = cupy.cuda.runtime
        driver = runtime.driverGetVersion()
        _show("driver", f"CUDA {driver // 1000}.{driver % 1000 // 10}" if driver else "none found")
        for index in range(runtime.getDeviceCount() if driver else 0):
            gpu = runtime.getDeviceProperties(index)
            details = f"sm_{gpu['major']}{gpu['minor']}, {gpu['totalGlobalMem'] / 2**30:.0f} GiB"
            _show(f"device {index}", f"{gpu['name'].decode()}, {details}")
    except ImportError:
        _show("driver", "unknown without CuPy; nvidia-smi shows it")
    except RuntimeError as error:
        _show("device", f"none usable ({error})")
    return driver


def _results(backend: str) -> Iterator[tuple[str, Any]]:
    """Fit problems that between them take every heavy step, with ties, copies and gaps."""
    X = make_simulation((12, 15, 19, 24, 30, 200), n_samples=40, alpha=1.0).X
    X[:, :3] = X[:, 3:6]
    gapped = X[:, :80].copy()
    gapped[::7, ::3] = np.nan
    roads = Graph.from_edges(*make_roads(20))
    problems: dict[str, tuple[Any, dict[str, Any]]] = {
        "gaps": (gapped, {"similarity": "spearman", "min_coherence": 0.5})
    }
    for method in METHODS:
        problems[f"{method} data"] = X, {"method": method, "min_coherence": 0.6}
        problems[f"{method} graph"] = roads, {"method": method, "min_coherence": 0.1}
    for title, (data, options) in problems.items():
        model = CoreClustering(min_cluster_size=10, backend=backend, **options).fit(data)
        for attribute in _COMPARED:
            yield f"{attribute} ({title})", getattr(model, attribute)
