"""Choose what a study's report shows: the samples, the overview, and each family and module."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.multiple_testing import SIGNIFICANT
from gpucore.analysis.study import Study
from gpucore.export.cards import Cards
from gpucore.export.report import MAX_CLUSTERS
from gpucore.plot import style
from gpucore.plot.chart import Axis, Chart
from gpucore.plot.cohorts import preservation_charts
from gpucore.plot.families import MAX_FAMILIES, correlation_chart, tree_chart
from gpucore.plot.names import printable
from gpucore.plot.overview import sample_charts
from gpucore.plot.samples import drawn_trait
from gpucore.plot.traits import shown_traits, trait_chart

MAX_DRAWN = 60  # modules with figures of their own, beside those of the leading families
_N_LARGEST = 10
_MAX_SAMPLE_DOTS = 12_000  # over all the traits that can colour the samples; each needs its charts


def study_sections(
    study: Study, noun: str, notes: Sequence[str], warnings: Sequence[str]
) -> dict[str, Any]:
    """Return the values of study.html. `noun` is what the method calls its clusters."""
    modules = Cards(study, study.modules, noun)
    top = modules if study.families is None else Cards(study, study.families, "family")
    leading = _leading(top)
    # Colours follow size and not the traits, as they do in `plot.module_tree`.
    colours = dict(zip(sorted(leading), style.MANY_COLOURS, strict=False))
    titles = {cluster: top.titles[cluster] for cluster in colours}
    tree = correlations = None
    if study.families is not None and len(modules.order) > 1:
        tree = tree_chart(modules.named, titles, study.questions.symbols)
    if len(leading) > 1:
        correlations = correlation_chart(top.answers.profiles[:, list(titles)], [*titles.values()])
    rows = _rows(top, modules, colours)
    return {
        "study": study,
        "notes": [_for_biologists(note, noun) for note in notes],
        "warnings": [_for_biologists(warning, noun) for warning in warnings],
        "top_noun": top.noun,
        "level": SIGNIFICANT,
        "sample_views": list(_sample_views(study)),
        "heatmap": _heatmap(top, leading),
        "leading": [rows[k] for k in leading],
        "rest": [row for k, row in rows.items() if k not in colours],
        "tree": tree,
        "correlations": correlations,
        "comparisons": [
            (other, table, preservation_charts(table, reference, other))
            for reference, other, table in top.comparisons
        ],
        "max_rows": MAX_CLUSTERS,
        "genes": _gene_index(study),
    }


def _for_biologists(message: str, noun: str) -> str:
    """Reword one of the library's messages, but not the names of options and files in it."""
    for theirs, ours in {"variable": "gene", "cluster": noun}.items():
        message = re.sub(rf"(?<!gpucore) {theirs}(?=s?\b(?!\.\w))", f" {ours}", message)
    return message.replace("have no edges", "cannot be correlated")


def _leading(top: Cards) -> list[int]:
    """Choose those that come first in order, but always the largest, whatever the traits say."""
    largest = sorted(top.order, key=lambda k: -len(top.answers.ranked[k][0]))[:_N_LARGEST]
    chosen = list(dict.fromkeys(largest + top.order))[:MAX_FAMILIES]
    return [k for k in top.order if k in chosen]


def _rows(top: Cards, modules: Cards, colours: dict[int, str]) -> dict[int, dict[str, Any]]:
    """Describe each family with its modules inside it, or else each module."""
    listed = modules.order[:MAX_CLUSTERS]
    if top is modules:
        listed += [k for k in colours if k not in listed]
        drawn = {*colours, *listed[:MAX_DRAWN]}
        return {k: modules.card(k, colours.get(k), k in drawn) for k in listed}
    family_of = modules.answers.clustering.cluster_columns["family"]
    n_modules = np.bincount(family_of)
    # The figures of a leading family with one module would only be repeated.
    worth_drawing = [
        k for k in listed if n_modules[family_of[k]] > 1 or family_of[k] not in colours
    ]
    drawn = set(worth_drawing[:MAX_DRAWN])
    rows = {k: top.card(k, colours.get(k), k in colours) for k in top.order}
    for k in listed:
        family = family_of[k]
        rows[family]["modules"].append(modules.card(k, colours.get(family), k in drawn))
    return rows


def _heatmap(top: Cards, leading: list[int]) -> Chart | None:
    tests = top.answers.traits
    if tests is None or not len(shown_traits(tests)):
        return None
    rows = Axis.of_rows("", [top.titles[k] for k in leading])
    chart = trait_chart(tests, top.answers.clustering.clusters[leading], rows)
    best_sets = [top.sets[k][0].gene_set if top.sets[k] else "" for k in leading]
    notes = [style.short(name, 40) for name in best_sets]
    return chart._replace(notes=notes, links=[f"#{top.anchor(k)}" for k in leading])


def _sample_views(study: Study) -> Iterator[tuple[Any, list[Chart]]]:
    """Chart the samples in the colours of each trait and batch, the most telling first."""
    questions, table = study.questions, study.samples.table
    known = {} if questions.design is None else dict(questions.design.traits.items())
    if questions.batches is not None:
        known |= dict(questions.batches.items())
    traits = [drawn_trait(column).rename(name) for name, column in known.items()]
    traits = [trait for trait in traits if trait.nunique() > 1]
    traits.sort(key=lambda trait: (trait.name != questions.plot_by, study.samples.p_value(trait)))
    for trait in traits[: _MAX_SAMPLE_DOTS // (3 * table["PC1"].count())] or [None]:
        yield getattr(trait, "name", ""), sample_charts(study.samples, trait)


def _gene_index(study: Study) -> dict[str, Any]:
    """List every gene for the page's search, a column at a time."""
    clustering, symbols = study.modules.clustering, study.questions.symbols
    names = clustering.index.to_flat_index().map(printable)
    reasons = pd.Series(clustering.member_columns.get("reason", ""), range(len(names)), object)
    index = {
        "names": names.tolist(),
        "symbols": [] if symbols is None else symbols.fillna("").map(printable).tolist(),
        "reasons": reasons.fillna("").tolist(),
    }
    for kind, answers in (("family", study.families), ("cluster", study.modules)):
        if answers is not None:
            index[kind] = {
                "names": answers.clustering.clusters.map(printable).tolist(),
                "labels": answers.clustering.labels.tolist(),
                "kme": np.nan_to_num(100 * answers.membership).round().astype(int).tolist(),
            }
    return index
