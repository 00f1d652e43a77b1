"""The paper's three road settings, on New York, a synthetic graph of US size, and the US file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.checks import check_graph_fit
from benchmarks.figures import panels
from benchmarks.timing import measure, report
from gpucore import CoreClustering, Graph
from gpucore.datasets import fetch_road, make_roads

SETTINGS = ((50_000, 0.001), (100_000, 0.001), (50_000, 0.5))


def run(out: Path, quick: bool) -> None:
    rows = []
    for name, graph in _graphs(quick):
        for size, level in SETTINGS:
            options = {"min_cluster_size": size, "min_coherence": level, "representative": None}
            model = CoreClustering(method="greedy", **options)
            timing = measure(partial(model.fit, graph), 1 if quick else 2)
            check_graph_fit(model, graph)
            rows.append(
                {
                    "input": name,
                    "setting": f"τ={size:,}, ξ={level}",
                    "clusters": model.n_clusters_,
                    "percent_clustered": 100 * (model.labels_ >= 0).mean(),
                    "seconds": timing.best,
                }
            )
    table = report("paper_roads", rows, out)
    with panels(out / "paper_roads.png", 3) as axes:
        for ax, column in zip(axes, ("clusters", "percent_clustered", "seconds"), strict=True):
            bars = table.pivot_table(column, "setting", "input", sort=False)
            bars.rename(lambda label: label.replace(", ", "\n")).plot.bar(ax=ax, rot=0)
            ax.set(xlabel="", ylabel=column.replace("_", " "))


def _graphs(quick: bool) -> Iterator[tuple[str, Graph]]:
    yield "New York", fetch_road("NY")
    side = 400 if quick else 4900
    yield f"roads({side}), synthetic", Graph.from_edges(*make_roads(side))
    if not quick:
        try:
            yield "USA", fetch_road("USA")
        except FileNotFoundError as error:
            print(f"Not measured: the US graph. {error}")
