"""`deduplicate` against NumPy and faiss on real vectors, and its memory on many."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import measure, peak_gigabytes, report, verify
from gpucore import Clustering, deduplicate, load, similar_pairs

THRESHOLD = 0.9
# Models on the Hugging Face hub, and the tensor that holds their token embeddings.
MODELS = {
    "openai-community/gpt2": "wte.weight",
    "sentence-transformers/all-MiniLM-L6-v2": "embeddings.word_embeddings.weight",
}
# faiss's wheel brings an OpenBLAS that does not know recent processors, so each kernel is tried.
BLAS_KERNELS = ("default", "Haswell", "SkylakeX")

_BLOCK = 2048  # rows
_FLOAT32_ERROR = 1e-5  # of a float32 cosine; the peers may differ on pairs this near the threshold
_FAISS = """
import sys, time, faiss, numpy as np
X, n_queries = np.load(sys.argv[1]), int(sys.argv[2])
began = time.perf_counter()
faiss.normalize_L2(X)
index = faiss.IndexFlatIP(X.shape[1])
index.add(X)
found = index.range_search(X[:n_queries], float(sys.argv[3]))[2]
print(time.perf_counter() - began, (len(found) - n_queries) // 2)
"""


def run(out: Path, quick: bool) -> None:
    """The real vectors are downloaded on the first run, 640 MB in all; a quick run uses none."""
    inputs = {"synthetic": make_embeddings(2000)} if quick else dict(_token_embeddings())
    report("embeddings", [row for each in inputs.items() for row in _race(*each, quick)], out)
    sizes = {make_copies: 2000} if quick else {make_embeddings: 400_000, make_copies: 100_000}
    report("embeddings_memory", [_footprint(*each) for each in sizes.items()], out)


def make_embeddings(n_rows: int, n_values: int = 384) -> np.ndarray:
    """Return float32 rows in 1,000 topics, of which every tenth is a noisy copy of another.

    Two rows have a cosine of about 0.2, or 0.5 within a topic. A copy's is 0.85 to 1.
    """
    rng = np.random.default_rng(0)
    common, topics = rng.normal(0, 0.2**0.5, n_values), rng.normal(0, 0.3**0.5, (1000, n_values))
    X = np.empty((n_rows, n_values), np.float32)
    for block in np.array_split(X, -(-n_rows // _BLOCK)):
        rng.standard_normal(dtype=np.float32, out=block)
        block[:] = 0.5**0.5 * block + common + topics[rng.integers(1000, size=len(block))]
    for block in np.array_split(X[::10], -(-n_rows // _BLOCK)):
        noise = rng.normal(0, rng.uniform(0, 0.6, (len(block), 1)), block.shape)
        block[:] = X[rng.integers(n_rows, size=len(block))] + noise
    return X


def make_copies(n_rows: int) -> np.ndarray:
    return np.repeat(make_embeddings(1), n_rows, axis=0)


def check_deduplicated(found: Clustering, X: np.ndarray) -> None:
    """Compare 200 kept rows and 200 dropped ones with all kept rows, in float64."""
    rng, kept = np.random.default_rng(0), found.representatives
    dropped = np.setdiff1d(np.arange(len(X)), kept)
    drawn = np.concatenate([rng.permutation(rows)[:200] for rows in (kept, dropped)])
    own = _units(X[drawn].astype(np.float64))
    highest, nearest = np.full(len(drawn), -1.0), np.zeros(len(drawn), int)
    for rows in np.array_split(kept, -(-len(kept) // _BLOCK)):
        cosines = np.where(drawn[:, None] == rows, -1, own @ _units(X[rows].astype(np.float64)).T)
        nearest = np.where(cosines.max(axis=1) > highest, rows[cosines.argmax(axis=1)], nearest)
        highest = np.maximum(highest, cosines.max(axis=1))
    is_kept, stand_ins = np.isin(drawn, kept), kept[found.labels[drawn]]
    verify((highest[is_kept] < THRESHOLD).all(), "no two kept rows reach the threshold")
    verify((highest[~is_kept] >= THRESHOLD).all(), "a dropped row reaches a kept one")
    verify((nearest == stand_ins)[~is_kept].all(), "a dropped row joins the nearest kept one")


def _token_embeddings() -> Iterator[tuple[str, np.ndarray]]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    for model, tensor in MODELS.items():
        with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
            yield model, weights.get_tensor(tensor)


def _race(name: str, X: np.ndarray, quick: bool) -> Iterator[dict[str, Any]]:
    """The peers only list pairs, which is less than `deduplicate` does."""
    ours = measure(partial(deduplicate, X, THRESHOLD, backend="cpu"))
    check_deduplicated(ours.result, X)
    cosines = similar_pairs(X, THRESHOLD - _FLOAT32_ERROR, backend="cpu")["similarity"]
    fewest, most = (cosines >= THRESHOLD + _FLOAT32_ERROR).sum(), len(cosines)
    row = {"input": name, "rows": len(X), "values": X.shape[1], "kept": ours.result.n_clusters}
    yield row | {"search": "deduplicate", "seconds": ours.best, "trials": ours.trials}
    blocked = measure(partial(_blocked_search, X), 1, warm=False)
    peers = [("NumPy, upper triangle", blocked.best, blocked.result), _faiss_search(X, quick)]
    for peer, seconds, n_pairs in peers:
        verify(fewest <= n_pairs <= most, f"{peer} finds as many pairs as similar_pairs")
        yield row | {"search": peer, "seconds": seconds, "times_slower": seconds / ours.best}


def _units(X: np.ndarray) -> np.ndarray:
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _blocked_search(X: np.ndarray) -> int:
    """Count the pairs that reach the threshold, with float32 products of square blocks."""
    units, n_pairs = _units(X), 0
    for top in range(0, len(X), _BLOCK):
        for left in range(top, len(X), _BLOCK):
            tile = units[top : top + _BLOCK] @ units[left : left + _BLOCK].T
            i, j = np.divmod(np.flatnonzero(tile >= THRESHOLD), tile.shape[1])
            n_pairs += np.count_nonzero(top + i < left + j)
    return n_pairs


def _faiss_search(X: np.ndarray, quick: bool) -> tuple[str, float, int]:
    """Time faiss's exact range search in a fresh process, on the kernel that wins a short trial."""

    def search(kernel: str, n_queries: int) -> tuple[float, int]:
        chosen = {} if kernel == "default" else {"OPENBLAS_CORETYPE": kernel}
        command = [sys.executable, "-c", _FAISS, str(path), str(n_queries), str(THRESHOLD)]
        result = subprocess.run(command, env=os.environ | chosen, capture_output=True, text=True)
        if result.returncode < 0:  # the processor lacks this kernel's instructions
            return np.inf, 0
        verify(result.returncode == 0, f"faiss runs. {result.stderr}")
        seconds, n_pairs = result.stdout.split()
        return float(seconds), int(n_pairs)

    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "vectors.npy"), X)
        best = "default" if quick else min(BLAS_KERNELS, key=lambda kernel: search(kernel, 2048))
        return f"faiss, {best} kernel", *search(best, len(X))


def _footprint(make: Any, n_rows: int) -> dict[str, Any]:
    """Measure a whole process: Python, its libraries, the input and the result."""
    with tempfile.TemporaryDirectory() as folder:
        X, paths = make(n_rows), [str(Path(folder, name)) for name in ("X.npy", "found.npz")]
        np.save(paths[0], X)
        code = (
            "import numpy as np, gpucore\n"
            f"found = gpucore.deduplicate(np.load({paths[0]!r}), {THRESHOLD}, backend='cpu')\n"
            f"gpucore.save(found, {paths[1]!r})"
        )
        process = measure(partial(peak_gigabytes, code), 1, warm=False)
        check_deduplicated(found := load(paths[1]), X)
    return {
        "input": make.__name__.removeprefix("make_"),
        "rows": n_rows,
        "kept": found.n_clusters,
        "process_seconds": process.best,
        "input_gb": X.nbytes / 1e9,
        "peak_gb": process.result,
        "times_input": process.result / (X.nbytes / 1e9),
    }
