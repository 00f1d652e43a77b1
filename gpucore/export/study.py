"""The files that a study adds: its tables, and the network of its hubs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.hubs import hub_table
from gpucore.analysis.study import Answers, Questions, Study
from gpucore.backends.scores import correlate, standardise
from gpucore.data.measures.overlap import resolve_overlap
from gpucore.export.graphml import node_table, write_graphml
from gpucore.export.tables import with_symbols, write_clusters, write_table
from gpucore.plot.style import shown_names
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.storage import Stored
from gpucore.values.storage.archive import save

# Each table of `Answers`, and the field of `Questions` that asks for it.
_TESTS = {
    "traits": "design",
    "enrichment": "sets",
    "preservation": "other",
    "cohort_preservation": "cohorts",
}
_NEIGHBOURS = 3  # modules that each is linked to; all pairs would hide the network's shape


def study_files(questions: Questions, has_families: bool) -> list[str]:
    """Name the files that `write_answers` will write."""
    asked = [name for name, field in _TESTS.items() if getattr(questions, field) is not None]
    tables = [f"{name}.tsv" for name in ("eigengenes", *asked)]
    if has_families:
        tables += ["families.tsv", "families.gmt", *(f"family_{name}" for name in tables)]
    if questions.design is not None:
        tables.append("gene_traits.tsv")
    return [*tables, "sample_checks.tsv", "hubs.tsv", "hubs.graphml", "result.npz"]


def write_answers(study: Study, model: Any, folder: Path) -> None:
    """Write the tables, the network, and the model or else its clustering."""
    modules, families, questions = study.modules, study.families, study.questions
    samples, symbols, genes = study.samples.table, questions.symbols, study.genes
    write_table(samples.reset_index(), folder / "sample_checks.tsv")
    scored = samples.index
    if study.scores is not None:
        scored = study.scores.index.rename(scored.name)
        modules = modules._replace(profiles=study.scores.to_numpy())
    for name, table in _tables(modules, scored, "cluster"):
        write_table(table, folder / f"{name}.tsv")
    if families is not None:
        write_clusters(families.clustering, symbols, folder / "families", "family")
        for name, table in _tables(families, samples.index, "family"):
            write_table(table, folder / f"family_{name}.tsv")
    if genes is not None:
        if families is not None:
            labels = families.clustering.labels
            genes = genes.assign(family=labels, family_membership=families.membership)
        genes = with_symbols(genes.reset_index(), symbols, slice(None))
        write_table(genes, folder / "gene_traits.tsv")
    hubs = hub_table(modules.clustering, modules.ranked, questions.n_hubs)
    nodes = [node for members, _ in modules.ranked for node in members[: questions.n_hubs]]
    write_table(with_symbols(hubs, symbols, nodes), folder / "hubs.tsv")
    write_graphml(*_hub_network(study), folder / "hubs.graphml")
    save(model if isinstance(model, Stored) else modules.clustering, folder / "result.npz")


def leading_members(answers: Answers, cluster: int, limit: int) -> tuple[Ids, Floats]:
    """Return the first hubs, and the representative if it is not among them, with their kME."""
    nodes, membership = answers.ranked[cluster]
    is_kept = np.arange(len(nodes)) < limit
    if (representatives := answers.clustering.representatives) is not None:
        is_kept |= nodes == representatives[cluster]
    return nodes[is_kept], membership[is_kept]


def _tables(answers: Answers, samples: pd.Index, noun: str) -> Iterator[tuple[str, pd.DataFrame]]:
    headings = [f"{noun}_{name}" for name in answers.clustering.clusters]
    yield "eigengenes", pd.DataFrame(answers.profiles, samples, headings).reset_index()
    for name in _TESTS:
        if (table := getattr(answers, name)) is not None:
            yield name, table.rename(columns={"cluster": noun})


def _hub_network(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Link every two hubs of a module, and each first hub to the closest of the other modules'."""
    modules, clustering, questions = study.modules, study.modules.clustering, study.questions
    hubs = [leading_members(modules, k, questions.n_hubs)[0] for k in range(clustering.n_clusters)]
    links = [_links(study, nodes, len(nodes)) for nodes in hubs]
    if hubs:
        links.append(_links(study, np.array([nodes[0] for nodes in hubs]), _NEIGHBOURS))
    columns = ["u", "v", "weight", "correlation"]
    edges = pd.DataFrame(np.vstack([np.empty((0, 4)), *links]), columns=columns)
    edges = edges.astype({"u": int, "v": int})
    edges["is_between_modules"] = clustering.labels[edges["u"]] != clustering.labels[edges["v"]]

    nodes = np.concatenate([np.empty(0, np.int32), *hubs])
    table = node_table(clustering, nodes).assign(
        label=list(map(str, shown_names(clustering.index, nodes, questions.symbols))),
        membership=np.nan_to_num(modules.membership[nodes]),
    )
    if study.families is not None:
        table["family"] = study.families.clustering.labels[nodes]
    return table, edges


def _links(study: Study, nodes: Ids, n_closest: int) -> Floats:
    """Link each of these variables to its closest others: rows of two ends, a weight and r."""
    clustering, data = study.modules.clustering, study.data
    scores = standardise(data.block(nodes)[data.observed], clustering.measure)
    r = correlate(scores, scores, resolve_overlap(clustering.min_overlap, len(data.observed)))[0]
    weight = np.nan_to_num(clustering.measure.weigh(r))
    np.fill_diagonal(weight, 0)
    is_close = np.zeros(weight.shape, bool)
    np.put_along_axis(is_close, np.argsort(-weight, kind="stable")[:, :n_closest], True, axis=1)
    i, j = np.nonzero(np.triu((is_close | is_close.T) & (weight > 0)))
    return np.column_stack([nodes[i], nodes[j], weight[i, j], r[i, j]])
