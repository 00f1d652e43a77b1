"""Every public function and command, at a usual size and at ten times it, beside a plain baseline.

The data has skewed values, nested factors and uneven gaps, unlike that of the other benchmarks.
A baseline is the few lines of NumPy, SciPy or pandas that a user would write instead. It often
does less, so a ratio above 1 is no fault. One that grows with the size is.
"""

import contextlib
import io
import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import gpucore
from benchmarks.baselines import unit_columns
from benchmarks.networks import communities
from benchmarks.study import STUDIES
from benchmarks.timing import measure, report, verify
from gpucore import CAST, CoreClustering, CoreModules, MultiscaleClustering, cli, export, plot
from gpucore.datasets.store import find_local

Work = Callable[[], Any]
Case = tuple[str, Work, str, Work | None]  # a name and its work, then the baseline's

_MOST_SECONDS = 2.0  # longer work is timed once
_QUICK_GZIP = {"method": "gzip", "compresslevel": 1}


class Inputs:
    """A study of `p` variables, with a network and a cloud of points in proportion."""

    def __init__(self, p: int, folder: Path) -> None:
        n, rng, self.folder = 150, np.random.default_rng(p), folder
        broad = rng.standard_t(5, (n, 6))
        factors = broad[:, rng.integers(6, size=p // 40)] + 1.5 * rng.standard_t(5, (n, p // 40))
        owner = np.minimum(rng.geometric(120 / p, p) - 1, p // 40 - 1)
        values = factors[:, owner] * rng.beta(1, 2, p) + rng.gumbel(0, 0.5, (n, p))
        self.full = pd.DataFrame(values).add_prefix("g").rename(index="s{}".format)
        self.X = self.full.mask(rng.random((n, p)) < rng.beta(0.3, 10, p))
        self.counts = pd.DataFrame(rng.poisson(rng.lognormal(2, 1, p) * np.exp(values / 3)))
        self.traits = pd.DataFrame(broad, self.X.index).add_prefix("t")
        self.sets = {
            f"set{k}": list(self.X.columns[rng.integers(p, size=50)]) for k in range(p // 8)
        }
        self.points = values.T[: p // 5, :20]
        self.network = communities(5 * p, 40 * p, p // 20, 0.3, hubs=True)[0]
        ends = sparse.triu(self.network).tocoo().coords
        self.edges = pd.DataFrame(dict(zip(("source", "target"), ends, strict=True)))
        self.edges["weight"] = rng.random(len(self.edges)).round(4) + 0.0001

    @cached_property
    def model(self) -> CoreModules:
        return CoreModules().fit(self.X)

    def saved(self, name: str, write: Callable[[Path], Any]) -> str:
        if not (path := self.folder / name).exists():
            write(path)
        return str(path)

    def products(self) -> None:
        _products(self.full.to_numpy())

    def components(self) -> pd.DataFrame:
        scores = ((self.X - self.X.mean()) / self.X.std()).fillna(0).to_numpy()
        groups = (scores[:, self.model.labels_ == k] for k in range(self.model.n_clusters_))
        return pd.DataFrame([np.linalg.svd(g, full_matrices=False)[0][:, 0] for g in groups]).T


def run(out: Path, quick: bool) -> None:
    rows: dict[str, dict] = {}
    for size, p in {"usual": 200}.items() if quick else {"usual": 3000, "tenfold": 30_000}.items():
        with tempfile.TemporaryDirectory() as folder:
            given = Inputs(p, Path(folder))
            for cases in (_fits, _analyses, _graphs, _items, _files, _commands):
                for name, work, peer, baseline in cases(given):
                    row = rows.setdefault(name, {"work": name, "baseline": peer})
                    row[f"{size}_seconds"] = seconds = _seconds(work, quick)
                    row[f"{size}_ratio"] = baseline and seconds / _seconds(baseline, quick)
    timed = " ".join(rows)
    untimed = {"Clustering", "SpanningForest", "doctor"}
    verify(all(name in timed for name in {*gpucore.__all__} - untimed), "all are timed")
    report("everything", list(rows.values()), out)
    if not quick and (real := list(_real_rows())):
        report("everything_real", real, out)


def _real_rows() -> Iterator[dict]:
    """Time the steps of a study on the real tables, as multiples of their float32 products."""
    for study, X in _real_tables():
        values = X.X.toarray() if hasattr(X, "obs") else X.fillna(0).to_numpy()
        floor = _seconds(partial(_products, values), False)
        row, model = {"data": study, "floor_seconds": floor}, CoreModules().fit(X)
        steps = {
            "CoreClustering": partial(CoreClustering(normalize="auto").fit, X),
            "CoreModules": partial(CoreModules().fit, X),
            "transform": partial(model.transform, X),
            "eigengenes": partial(gpucore.eigengenes, model, X),
            "hub_genes": partial(gpucore.hub_genes, model, X),
            "module_membership": partial(gpucore.module_membership, model, X),
        }
        yield row | {name: _seconds(work, False) / floor for name, work in steps.items()}


def _real_tables() -> Iterator[tuple[str, Any]]:
    import anndata

    for study, (file, variables, *_) in STUDIES.items():
        if path := find_local(file):
            yield study, gpucore.read_table(path, variables)
    for study in ("pbmc3k", "kang"):
        if path := find_local(f"cells/{study}.h5ad"):
            yield study, anndata.read_h5ad(path)


def _products(values: Any) -> None:
    """Multiply all pairs of columns that vary in float32, a strip at a time."""
    units = unit_columns(values[:, np.ptp(values, axis=0) > 0], np.float32)
    for top in range(0, len(units), 1024):
        units[top : top + 1024] @ units[top:].T


def _seconds(work: Work, quick: bool) -> float:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        first = measure(work, 1, warm=False).best
        return first if quick or first > _MOST_SECONDS else measure(work, 1, False).best


def _fits(given: Inputs) -> Iterator[Case]:
    X, floor = given.X, ("float32 products", given.products)
    yield "CoreClustering", partial(CoreClustering().fit, given.full), *floor
    yield "CoreClustering, gaps", partial(CoreClustering().fit, X), *floor
    yield "CoreClustering, counts", partial(CoreClustering().fit, given.counts), *floor
    yield "CoreModules, gaps", partial(CoreModules().fit, X), *floor
    yield "CoreModules, counts", partial(CoreModules().fit, given.counts), *floor
    yield "CoreSelector, gaps", partial(gpucore.CoreSelector().fit, X), *floor
    yield "deduplicate", partial(gpucore.deduplicate, given.full.T), *floor
    yield "similar_pairs", partial(gpucore.similar_pairs, given.full.T, 0.9), *floor
    yield "maximum_spanning_forest", partial(gpucore.maximum_spanning_forest, given.full), *floor
    grid = {"min_cluster_size": [5, 10, 20], "min_coherence": ["auto", 0.6, 0.8]}
    yield "sweep", partial(gpucore.sweep, given.full, **grid), *floor
    few = given.full.iloc[:, : X.shape[1] // 3]
    peer = partial(np.corrcoef, few, rowvar=False)
    yield "similarity_matrix", partial(gpucore.similarity_matrix, few), "corrcoef", peer
    import anndata

    adata = anndata.AnnData(given.full)
    yield "cluster_anndata", partial(gpucore.cluster_anndata, adata), *floor


def _analyses(given: Inputs) -> Iterator[Case]:
    model, X, svd = given.model, given.X, ("an SVD for each module", given.components)

    def memberships() -> Any:
        return unit_columns(X.fillna(0).to_numpy()) @ given.components().to_numpy()

    def correlations() -> Any:
        profiles = given.components().to_numpy()
        return [stats.pearsonr(profiles, given.traits[[name]].to_numpy()) for name in given.traits]

    def overlaps() -> Any:
        groups, sets = map(set, model.summary()["members"]), list(map(set, given.sets.values()))
        counts = np.array([(len(a & b), len(a), len(b)) for a in groups for b in sets])
        return stats.hypergeom.sf(counts[:, 0] - 1, X.shape[1], counts[:, 1], counts[:, 2])

    yield "eigengenes", partial(gpucore.eigengenes, model, X), *svd
    yield "CoreModules.transform", partial(model.transform, X), *svd
    yield "hub_genes", partial(gpucore.hub_genes, model, X), *svd
    for function in (gpucore.module_membership, gpucore.extend_clusters):
        yield function.__name__, partial(function, model, X), "SVDs and a product", memberships
    work = partial(gpucore.trait_associations, model, X, given.traits)
    yield "trait_associations", work, "SVDs and pearsonr", correlations
    work = partial(gpucore.gene_significance, model, X, given.traits)
    yield "gene_significance", work, "SVDs and a product", memberships
    work = partial(gpucore.gene_set_enrichment, model, X, given.sets)
    yield "gene_set_enrichment", work, "sets and hypergeom", overlaps
    yield "module_preservation", partial(gpucore.module_preservation, model, X, given.full), *svd
    work = partial(gpucore.bootstrap_support, CoreClustering().fit(given.full), given.full)
    yield "bootstrap_support, 5", partial(work, n_resamples=5), "float32 products", given.products
    from matplotlib.figure import Figure

    def drawn(draw: Callable[[Any], Any]) -> Work:
        return lambda: draw(Figure().subplots()).figure.savefig(io.BytesIO())

    image = "imshow of X", drawn(lambda ax: ax.imshow(X, aspect="auto"))
    yield "plot.heatmap", drawn(partial(plot.heatmap, model, X)), *image
    yield "plot.tree", drawn(partial(plot.tree, model)), *image


def _graphs(given: Inputs) -> Iterator[Case]:
    edges, (u, v, weight) = given.edges, (given.edges[name].to_numpy() for name in given.edges)
    graph, size = gpucore.Graph.from_edges(u, v, weight), given.network.shape

    def matrix() -> Any:
        return sparse.csr_array((-weight, (u, v)), size)

    named = edges.astype({"source": str, "target": str})
    yield "Graph.from_edges", partial(gpucore.Graph.from_edges, u, v, weight), "csr_array", matrix
    square = "A @ A on the edges", lambda: (given.network @ given.network).multiply(given.network)
    yield "Graph.from_edges, unweighted", partial(gpucore.Graph.from_edges, u, v), *square
    ends = partial(pd.factorize, pd.concat([named["source"], named["target"]]), sort=True)
    yield "Graph.from_frame", partial(gpucore.Graph.from_frame, named), "factorize", ends
    tree = "SciPy's spanning tree", lambda: minimum_spanning_tree(matrix())
    yield "CoreClustering, graph", partial(CoreClustering(min_coherence=0.5).fit, graph), *tree
    yield "CAST, graph", partial(CAST(0.2).fit, graph), *tree
    one_scale = MultiscaleClustering(scale=0)
    yield "MultiscaleClustering, graph", partial(one_scale.fit, graph), *tree
    labels = np.arange(size[0]) % 50
    yield "modularity", partial(gpucore.modularity, given.network, labels), *tree
    yield "resistance_bounds", partial(gpucore.resistance_bounds, given.network), *tree


def _items(given: Inputs) -> Iterator[Case]:
    points = given.points
    peer = "SciPy's linkage", partial(linkage, points, "complete")
    yield "Multidendrogram", partial(gpucore.Multidendrogram().fit, points), *peer
    yield "MultiscaleClustering", partial(MultiscaleClustering().fit, points), *peer
    yield "CAST", partial(CAST().fit, points), "pdist", lambda: squareform(pdist(points))


def _files(given: Inputs) -> Iterator[Case]:
    model, X, folder = given.model, given.X, given.folder
    table = given.saved("table.csv.gz", partial(X.T.round(4).to_csv, compression=_QUICK_GZIP))
    peer = "read_csv", partial(pd.read_csv, table, index_col=0)
    yield "read_table", partial(gpucore.read_table, table, "rows"), *peer
    arcs, n_nodes = given.edges.mul([1, 1, 3000]).astype(int) + 1, given.network.shape[0]
    lines = arcs.to_csv(sep=" ", header=False, index=False).splitlines()
    for function, head, start in (
        (gpucore.read_dimacs, f"p sp {n_nodes} {len(arcs)}", "\na "),
        (gpucore.read_pajek, f"*Vertices {n_nodes}\n*Edges", "\n"),
    ):
        path = given.saved(function.__name__, lambda to: to.write_text(start.join([head, *lines])))  # noqa: B023
        peer = "read_csv", partial(pd.read_csv, path, sep=" ", skiprows=2)
        yield function.__name__, partial(function, path), *peer
    text = "\n".join("\t".join([name, "", *genes]) for name, genes in given.sets.items())
    path = Path(given.saved("sets.gmt", lambda to: to.write_text(text)))
    peer = "str.split", lambda: [line.split("\t") for line in path.read_text().splitlines()]
    yield "read_gmt", partial(gpucore.read_gmt, path), *peer

    def save_and_load() -> Any:
        gpucore.save(model, folder / "model.npz")
        return gpucore.load(folder / "model.npz")

    yield "save and load", save_and_load, "pickle", lambda: pickle.loads(pickle.dumps(model))
    peer = "read_csv of X", partial(pd.read_csv, table, index_col=0)
    yield "write_results", partial(export.write_results, model, X, folder / "results"), *peer
    work = partial(export.write_study, model, X, folder / "study", traits=given.traits)
    yield "write_study", partial(work, gene_sets=given.sets), *peer


def _commands(given: Inputs) -> Iterator[Case]:
    table = given.saved("table.csv.gz", lambda to: None)
    traits = given.saved("traits.csv", given.traits.to_csv)
    points = given.saved("points.csv", pd.DataFrame(given.points).add_prefix("x").to_csv)
    edges = given.saved("edges.csv", partial(given.edges.to_csv, index=False))
    for name, file, options in (
        ("cluster", table, "--variables rows"),
        ("modules", table, f"--variables rows --traits {traits}"),
        ("cluster", edges, "--format edges --xi 0.5"),
        *((name, points, "--variables columns") for name in ("multiscale", "dendrogram", "cast")),
    ):
        words = [name, file, *options.split(), "--out", f"{file}.{name}"]

        def work(words: list[str] = words) -> None:
            verify(cli.main(words) == 0, f"gpucore {words[0]} succeeds")

        peer = "read_csv", partial(pd.read_csv, file)
        yield f"gpucore {name} {Path(file).name}", work, *peer
