"""What a study's report shows: the grid of clusters and traits, and a card for each cluster."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from gpucore.analysis.significance import SIGNIFICANT, by_strength, strongest_first
from gpucore.analysis.study import Study
from gpucore.export import charts
from gpucore.export.study import leading_members
from gpucore.plot import style
from gpucore.plot.samples import drawn_trait, pooled, spread, trait_values, z_scores
from gpucore.plot.traits import shown_traits
from gpucore.runtime.dtypes import Floats, Ids

MAX_CARDS = 300  # more would stall a browser; the tables have them all
MAX_COLUMNS = 300  # of a card's heatmap
_MAX_NAMED, _MAX_OTHERS, _MAX_SETS, _MAX_GENES, _MAX_FINDINGS, _MAX_CHARTS = 30, 30, 5, 8, 4, 2


def study_sections(study: Study) -> dict[str, Any]:
    """Return the template's `grid` and `cards`, with the strongest associations first."""
    clustering, tests = study.clustering, study.traits
    order = np.arange(clustering.n_clusters)
    if tests is not None:
        order = clustering.clusters.get_indexer(strongest_first(tests, "cluster"))
    cards = _Cards(study)
    return {
        "grid": _grid(study, order[:MAX_CARDS]),
        "cards": [cards.card(cluster) for cluster in order[:MAX_CARDS].tolist()],
        "shades": ["#{:02x}{:02x}{:02x}".format(*shade) for shade in charts.DIVERGING],
        "n_samples": len(study.profiles),
        "max_columns": MAX_COLUMNS,
        "has_sets": study.enrichment is not None,
    }


def _grid(study: Study, order: Any) -> dict[str, Any] | None:
    design, tests = study.questions.design, study.traits
    if design is None or tests is None or not len(traits := shown_traits(tests)):
        return None
    is_shown = [contrast.name in traits for contrast in design.contrasts]
    r, p_values, counts = (
        tests[name].to_numpy().reshape(-1, len(is_shown))[order][:, is_shown]
        for name in ("correlation", "p_adjusted", "n_samples")
    )
    cells = np.stack([charts.shade(r / 2 + 0.5), r, p_values, counts], axis=2).tolist()
    shown = [contrast for contrast in design.contrasts if contrast.name in traits]
    headings: list[tuple[Any, list[Any]]] = []
    for column, run in groupby(shown, lambda contrast: contrast.column):
        names = [contrast.name for contrast in run]
        levels = [str(name).removeprefix(f"{column}=") for name in names]
        headings.append((column, levels) if len(names) > 2 else ("", names))
    titles = style.cluster_titles(study.clustering, order, study.questions.symbols)
    return {
        "headings": headings,
        "rows": list(zip(order.tolist(), titles, cells, strict=True)),
        "n_traits": (len(shown), tests.dropna(subset="p_value")["trait"].nunique()),
        "n_significant": tests.loc[tests["p_adjusted"] < SIGNIFICANT, "cluster"].nunique(),
        "covariates": design.covariates.columns.unique().tolist(),
        "n_groups": None if design.groups is None else int(design.groups.max()) + 1,
        "level": SIGNIFICANT,
    }


class _Cards:
    """Splits the study's tables by cluster once, and then describes any cluster."""

    def __init__(self, study: Study) -> None:
        self.study, self.design = study, study.questions.design
        self.leaders = list(leading_members(study, min(study.questions.n_hubs, _MAX_NAMED)))
        self.tests = self._by_cluster(None if study.traits is None else by_strength(study.traits))
        sets = study.enrichment
        self.sets = self._by_cluster(
            None if sets is None else sets[sets["p_adjusted"] < SIGNIFICANT]
        )
        self.preservation = self._by_cluster(study.preservation)
        self.columns, self.traits = {}, {}
        if self.design is not None:
            self.columns = {contrast.name: contrast.column for contrast in self.design.contrasts}
            self.traits = {name: drawn_trait(c) for name, c in self.design.traits.items()}

    def card(self, cluster: int) -> dict[str, Any]:
        """Describe the cluster at this position."""
        clustering, symbols = self.study.clustering, self.study.questions.symbols
        (nodes, membership), profile = self.leaders[cluster], self.study.profiles[:, cluster]
        centre = None if clustering.representatives is None else clustering.representatives[cluster]
        names = style.shown_names(clustering, nodes, symbols)
        about = clustering.index[nodes].tolist(), membership.tolist(), (nodes == centre).tolist()
        traits = self._drawn_traits(self.tests[cluster])
        findings = [test for test in self.tests[cluster] if test.p_adjusted < SIGNIFICANT]
        return {
            "position": cluster,
            "name": clustering.clusters[cluster],
            "colour": style.colour(cluster),
            "size": len(self.study.ranked[cluster][0]),
            "hubs": list(zip(names, *about, strict=True)),
            "findings": findings[:_MAX_FINDINGS],
            "n_findings": len(findings),
            "sets": [(row, _first_genes(row.genes)) for row in self.sets[cluster][:_MAX_SETS]],
            "n_sets": len(self.sets[cluster]),
            "preservation": next(iter(self.preservation[cluster]), None),
            "charts": [self._chart(trait, profile) for trait in traits],
            **self._heatmap(cluster, traits, profile),
        }

    def _by_cluster(self, table: pd.DataFrame | None) -> list[list[Any]]:
        rows: list[list[Any]] = [[] for _ in self.leaders]
        if table is not None:
            table = table.dropna(subset="p_value")
            positions = self.study.clustering.clusters.get_indexer(table["cluster"])
            for position, row in zip(positions, table.itertuples(), strict=True):
                rows[position].append(row)
        return rows

    def _drawn_traits(self, tests: list[Any]) -> list[pd.Series]:
        """Choose the traits with the strongest tests; significant groups go before numbers."""
        groups = [
            t for t in tests if t.p_adjusted < SIGNIFICANT and t.trait != self.columns[t.trait]
        ]
        asked = [self.study.questions.plot_by] * (self.study.questions.plot_by is not None)
        names = dict.fromkeys(asked + [self.columns[test.trait] for test in (*groups[:1], *tests)])
        return [self.traits[name] for name in list(names)[:_MAX_CHARTS]]

    def _chart(self, trait: pd.Series, profile: Floats) -> dict[str, Any]:
        """Draw the means of donors where they, and not the cells, are what is tested."""
        assert self.design is not None
        name, groups, is_pooled = trait.name, self.design.groups, False
        if groups is not None:
            keys = [np.where(groups < 0, np.nan, groups), trait.reset_index(drop=True)]
            means = pd.Series(profile).groupby(keys, observed=True).mean()
            if is_pooled := trait.dtype.kind != "f" or len(means) <= groups.max() + 1:
                trait, profile = means.index.get_level_values(1).to_series(), means.to_numpy()
        return {"name": name, "is_pooled": is_pooled, **charts.chart(trait, profile)}

    def _heatmap(self, cluster: int, traits: list[pd.Series], profile: Floats) -> dict[str, Any]:
        """Sort the samples by the first trait and then by the eigengene, and pool neighbours."""
        (named, membership), (nodes, others) = self.leaders[cluster], self.study.ranked[cluster]
        rest = np.flatnonzero(~np.isin(nodes, named))
        rest = rest[spread(len(rest), _MAX_OTHERS)]
        order = np.lexsort((profile, *map(trait_values, traits[:1])))
        scores = self._scores(np.append(named, nodes[rest]), np.append(membership, others[rest]))
        rows = pooled(np.column_stack([profile, scores])[order], MAX_COLUMNS).T
        middles = order[pooled(np.arange(len(order), dtype=float), MAX_COLUMNS).astype(int)]
        return {
            "strips": [charts.strip(trait.iloc[middles]) for trait in traits],
            "eigengene": charts.heat(rows[:1]),
            "named": charts.heat(rows[1 : 1 + len(named)]),
            "others": charts.heat(rows[1 + len(named) :]) if len(rest) else "",
            "n_others": (len(rest), len(nodes) - len(named)),
        }

    def _scores(self, nodes: Ids, membership: Floats) -> Floats:
        return z_scores(self.study.data.block(nodes)) * np.where(membership < 0, -1, 1)


def _first_genes(genes: str) -> str:
    names = genes.split(", ", _MAX_GENES)
    return ", ".join(names[:_MAX_GENES]) + ", …" * (len(names) > _MAX_GENES)
