"""The files that a study adds: its tables, and the network of each cluster's hubs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.hubs import hub_table
from gpucore.analysis.study import Questions, Study
from gpucore.backends.scores import correlate, standardise
from gpucore.data.measures.overlap import resolve_overlap
from gpucore.export.graphml import node_table, write_graphml
from gpucore.export.tables import write_table
from gpucore.plot.style import shown_names
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.storage import Stored
from gpucore.values.storage.archive import save


def study_files(questions: Questions) -> list[str]:
    """Name the files that `write_answers` will write."""
    asked = {
        "traits": questions.design,
        "enrichment": questions.sets,
        "preservation": questions.other,
    }
    tests = [f"{name}.tsv" for name, question in asked.items() if question is not None]
    return ["eigengenes.tsv", *tests, "hubs.tsv", "hubs.graphml", "result.npz"]


def write_answers(study: Study, model: Any, folder: Path) -> None:
    """Write the tables, the network, and the model or else its clustering."""
    clustering, data, questions, profiles, ranked, *_ = study
    samples = pd.RangeIndex(len(profiles)) if data.samples is None else data.samples
    eigengenes = pd.DataFrame(profiles, columns=[f"cluster_{k}" for k in clustering.clusters])
    eigengenes.insert(0, "sample", samples.to_numpy())
    hubs = hub_table(clustering, ranked, questions.n_hubs)
    nodes = [node for members, _ in ranked for node in members[: questions.n_hubs]]
    tables = {
        "eigengenes": eigengenes,
        "traits": study.traits,
        "enrichment": study.enrichment,
        "preservation": study.preservation,
        "hubs": with_symbols(hubs, questions.symbols, nodes),
    }
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / f"{name}.tsv")
    write_graphml(*_hub_network(study), folder / "hubs.graphml")
    save(model if isinstance(model, Stored) else clustering, folder / "result.npz")


def with_symbols(table: pd.DataFrame, symbols: pd.Index | None, nodes: Any) -> pd.DataFrame:
    """Add the symbol of the variable that each row stands for, if there are symbols."""
    if symbols is None or nodes is None:
        return table
    return table.assign(symbol=symbols.to_numpy()[nodes])


def leading_members(study: Study, limit: int) -> Iterator[tuple[Ids, Floats]]:
    """Yield each cluster's first hubs, and then its representative if it is not among them."""
    chosen = study.clustering.representatives
    for cluster, (nodes, membership) in enumerate(study.ranked):
        is_kept = (np.arange(len(nodes)) < limit) | (
            nodes == (-1 if chosen is None else chosen[cluster])
        )
        yield nodes[is_kept], membership[is_kept]


def _hub_network(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Link every two hubs of a cluster that have a weight."""
    clustering, data, questions, *_ = study
    overlap = resolve_overlap(clustering.min_overlap, len(data.observed))
    hubs, memberships, links = [np.empty(0, np.int32)], [np.empty(0)], [np.empty((4, 0))]
    for nodes, membership in leading_members(study, questions.n_hubs):
        scores = standardise(data.block(nodes)[data.observed], clustering.measure)
        i, j = np.triu_indices(len(nodes), 1)
        r = correlate(scores, scores, overlap)[0][i, j]
        links.append(np.array([nodes[i], nodes[j], clustering.measure.weigh(r), r]))
        hubs.append(nodes)
        memberships.append(membership)
    nodes = np.concatenate(hubs)
    table = node_table(clustering, nodes).assign(
        label=list(map(str, shown_names(clustering, nodes, questions.symbols))),
        membership=np.nan_to_num(np.concatenate(memberships)),
    )
    edges = pd.DataFrame(np.hstack(links).T, columns=["u", "v", "weight", "correlation"])
    return table, edges.query("weight > 0").astype({"u": int, "v": int})
