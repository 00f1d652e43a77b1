"""Describe one family or module of a study, for its row and its figures in the report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.multiple_testing import SIGNIFICANT
from gpucore.analysis.samples import dominant_samples
from gpucore.analysis.study import Answers, Study
from gpucore.export.study import leading_members
from gpucore.plot import style
from gpucore.plot.chart import Chart
from gpucore.plot.hubs import hub_chart, significance_chart
from gpucore.plot.samples import drawn_trait
from gpucore.plot.traits import eigengene_chart
from gpucore.runtime.dtypes import Ids

_MAX_HUBS, _MAX_TRAITS = 30, 2  # drawn for one cluster


class Cards:
    """Splits the tables of the families, or of the modules, by cluster. Clusters are positions."""

    def __init__(self, study: Study, answers: Answers, noun: str) -> None:
        self.study, self.answers, self.noun = study, answers, noun
        clustering, design = answers.clustering, study.questions.design
        everyone = list(range(clustering.n_clusters))
        namesakes = np.array([self._namesake(k) for k in everyone], np.int32)
        self.named = replace(clustering, representatives=namesakes)
        self.titles = style.cluster_titles(self.named, everyone, study.questions.symbols)
        self.tests = self._by_cluster(None if design is None else _strongest_first(answers.traits))
        sets = answers.enrichment
        self.sets = self._by_cluster(None if sets is None else sets[sets.p_adjusted < SIGNIFICANT])
        self.order = sorted(everyone, key=self._importance)
        self.dominant = dominant_samples(clustering)
        self.comparisons = list(_comparisons(answers))
        self.preservation = [(name, self._by_cluster(rows)) for _, name, rows in self.comparisons]
        self.column_of, self.traits = {}, {}
        if design is not None:
            self.column_of = {contrast.name: contrast.column for contrast in design.contrasts}
            self.traits = {name: drawn_trait(column) for name, column in design.traits.items()}

    def anchor(self, cluster: int) -> str:
        """Return the id of a cluster's row in the page."""
        return f"{'family' if self.noun == 'family' else 'cluster'}-{cluster}"

    def card(self, cluster: int, colour: str | None, is_drawn: bool) -> dict[str, Any]:
        """Describe a cluster. The caller adds the `modules` of a family."""
        nodes = self.answers.ranked[cluster][0]
        return {
            "id": self.anchor(cluster),
            "noun": self.noun,
            "title": self.titles[cluster],
            "colour": colour or style.UNCLUSTERED,
            "size": len(nodes),
            "hubs": self._names(self._with_symbols(nodes)[:4]),
            "top_sample": self.dominant.get(cluster),
            "findings": [test for test in self.tests[cluster] if test.p_adjusted < SIGNIFICANT],
            "sets": self.sets[cluster],
            "preservation": [
                (name, row) for name, all_ in self.preservation for row in all_[cluster]
            ],
            "charts": self._charts(cluster, colour or style.colour(0)) if is_drawn else [],
            "modules": [],
        }

    def _importance(self, cluster: int) -> tuple[float, int]:
        """Put those that go with a trait first, by their best correlation, and then the largest."""
        size, tests = len(self.answers.ranked[cluster][0]), self.tests[cluster]
        is_linked = tests and tests[0].p_adjusted < SIGNIFICANT
        return -abs(tests[0].correlation) if is_linked else 0.0, -size

    def _namesake(self, cluster: int) -> int:
        """Name a cluster after its representative, or after a hub if only that has a symbol."""
        nodes, chosen = self.answers.ranked[cluster][0], self.answers.clustering.representatives
        return self._with_symbols(nodes if chosen is None else np.append(chosen[cluster], nodes))[0]

    def _with_symbols(self, nodes: Ids) -> Ids:
        """Keep the genes that a reader can recognise, if there are any."""
        symbols = self.study.questions.symbols
        known = nodes if symbols is None else nodes[symbols[nodes].notna()]
        return known if len(known) else nodes

    def _by_cluster(self, table: pd.DataFrame | None) -> list[list[Any]]:
        rows: list[list[Any]] = [[] for _ in self.titles]
        if table is not None:
            table = table.dropna(subset="p_value")
            positions = self.answers.clustering.clusters.get_indexer(table["cluster"])
            for position, row in zip(positions, table.itertuples(), strict=True):
                rows[position].append(row)
        return rows

    def _names(self, nodes: Any) -> list[Any]:
        return style.shown_names(self.answers.clustering.index, nodes, self.study.questions.symbols)

    def _charts(self, cluster: int, colour: str) -> list[Chart]:
        """Chart the hubs, the eigengene by the traits that it follows best, and every member."""
        questions, tests = self.study.questions, self.tests[cluster]
        asked = [] if questions.plot_by is None else [questions.plot_by]
        telling = [test for test in tests if test.p_adjusted < SIGNIFICANT] or tests[:1]
        columns = dict.fromkeys(asked + [self.column_of[test.trait] for test in telling])
        traits = [self.traits[name] for name in list(columns)[:_MAX_TRAITS]]
        profile = self.answers.profiles[:, cluster]

        hubs, kme = leading_members(self.answers, cluster, min(questions.n_hubs, _MAX_HUBS))
        names = [
            f"{style.short(n, 18)} {r:.2f}" for n, r in zip(self._names(hubs), kme, strict=True)
        ]
        values = self.study.data.block(hubs) * np.where(kme < 0, -1, 1)
        charts = [hub_chart(names, values, profile, traits[0] if traits else None)]
        if tests and self.study.genes is not None:
            nodes, kme = self.answers.ranked[cluster]
            r = self.study.genes[f"r_{tests[0].trait}"].to_numpy()[nodes]
            charts.append(significance_chart(self._names(nodes), kme, r, tests[0].trait, colour))
        return charts + [self._by_trait(profile, trait, colour) for trait in traits]

    def _by_trait(self, profile: Any, trait: pd.Series, colour: str) -> Chart:
        """Draw the means of donors where they, and not the cells, are what is tested."""
        assert self.study.questions.design is not None
        groups = self.study.questions.design.groups
        title = f"Eigengene by {style.short(trait.name)}"
        if groups is not None:
            keys = [np.where(groups < 0, np.nan, groups), trait.reset_index(drop=True)]
            means = pd.Series(profile).groupby(keys, observed=True).mean()
            if trait.dtype.kind != "f" or len(means) <= groups.max() + 1:
                trait, profile = means.index.get_level_values(1).to_series(), means.to_numpy()
                title += ", a mean for each donor"
        return eigengene_chart(title, profile, trait, colour)


def _strongest_first(tests: pd.DataFrame) -> pd.DataFrame:
    """Put the significant tests first. Among cells, the least p-value may be of a slight effect."""
    is_chance = ~(tests["p_adjusted"] < SIGNIFICANT)
    return tests.iloc[np.lexsort((-tests["correlation"].abs(), is_chance))]


def _comparisons(answers: Answers) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield the names of two cohorts, and the table of preservation from the first to the other."""
    if answers.cohort_preservation is not None:
        for (first, other), table in answers.cohort_preservation.groupby(["reference", "cohort"]):
            yield style.short(first, 16), style.short(other, 16), table
    if answers.preservation is not None:
        yield "this study", "the second cohort", answers.preservation
