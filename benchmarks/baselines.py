"""The hardware floor, and other libraries' spanning trees."""

from importlib.util import find_spec

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform

from benchmarks.timing import measure
from gpucore.backends import BACKENDS, BackendUnavailableError, get_backend
from gpucore.runtime.threads import serial_blas, stream, thread_count


def usable_backends() -> list[str]:
    """List the back ends that start here, and say why the others do not."""
    names = []
    for name in BACKENDS:
        try:
            names.append(get_backend(name).name)
        except BackendUnavailableError as error:
            print(f"Not measured: {name}. {error}")
    return names


def unit_columns(X: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Return one centred row of length 1 for each column of X."""
    units = np.array(X.T, dtype=dtype, order="C")
    units -= units.mean(axis=1, keepdims=True)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    return units


def floor_seconds(X: np.ndarray, trials: int = 3) -> float:
    """Time the float32 products of the upper triangle on all cores, with results thrown away.

    It is the best of several tile shapes, chosen on the first 20,000 columns.
    """
    units = unit_columns(X, np.float32)

    def multiply(units: np.ndarray, height: int, width: int) -> None:
        def strip(start: int) -> None:
            panel, memory = units[start : start + width], np.empty(height * width, np.float32)
            for top in range(0, start + len(panel), height):
                rows, columns = units[top : top + height], panel[max(top - start, 0) :]
                tile = memory[: len(rows) * len(columns)].reshape(len(rows), -1)
                np.matmul(rows, columns.T, out=tile)

        with serial_blas():
            list(stream(strip, reversed(range(0, len(units), width)), thread_count(-1)))

    shapes = [(256, 512), (512, 512), (512, 1024), (1024, 1024), (1024, 2048)]
    best = min(shapes, key=lambda s: measure(lambda: multiply(units[:20_000], *s), 2, False).best)
    return measure(lambda: multiply(units, *best), trials, warm=False).best


def fastcluster_tree(X: np.ndarray) -> np.ndarray:
    """Return the tree's weights, strongest first, from NumPy's matrix and fastcluster."""
    import fastcluster

    distances = squareform(np.corrcoef(X, rowvar=False), checks=False)
    np.subtract(1, np.abs(distances, out=distances), out=distances)
    return 1 - fastcluster.linkage(distances, "single", preserve_input=False)[:, 2]


def quitefastmst_tree(X: np.ndarray) -> np.ndarray:
    """Return the weights of the signed tree, which is the Euclidean one of unit columns."""
    import quitefastmst

    return 1 - quitefastmst.mst_euclid(unit_columns(X))[0] ** 2 / 2


def scikit_learn_tree(X: np.ndarray) -> np.ndarray:
    """Return the weights of the signed tree from scikit-learn's single linkage."""
    from sklearn.cluster import linkage_tree

    return 1 - linkage_tree(unit_columns(X), linkage="single", return_distance=True)[4] ** 2 / 2


def data_peers() -> list[tuple[str, object, bool]]:
    """List the installed peers as (name, tree function, whether it is signed only)."""
    peers = [
        ("fastcluster", "NumPy + fastcluster", fastcluster_tree, False),
        ("quitefastmst", "quitefastmst", quitefastmst_tree, True),
        ("sklearn", "scikit-learn", scikit_learn_tree, True),
    ]
    return [peer[1:] for peer in peers if find_spec(peer[0])]


def negated_matrix(u: np.ndarray, v: np.ndarray, weight: np.ndarray, n_nodes: int) -> object:
    """Return the CSR input of `scipy_tree`, for edges that are not repeated."""
    return sparse.csr_array((-weight, (u, v)), shape=(n_nodes, n_nodes))


def scipy_tree(negated: object) -> np.ndarray:
    """Return the negated weights of SciPy's maximum spanning forest, in no order."""
    return minimum_spanning_tree(negated).data
