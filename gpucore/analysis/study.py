"""Ask every question of a co-expression study at once, sharing the work between them."""

from typing import Any, NamedTuple

import pandas as pd

from gpucore.analysis.design import Design
from gpucore.analysis.enrichment import MatchedSets, enrichment_tests, match_sets
from gpucore.analysis.hubs import ranked_members
from gpucore.analysis.preservation import preservation_tests, second_cohort
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.traits import trait_tests
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import listed, variable_symbols
from gpucore.data.inputs.parameters import generator
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Parameter
from gpucore.values.clustering import Clustering


class Questions(NamedTuple):
    """What is asked, already matched to the data. None of it needs a fit."""

    design: Design | None = None
    sets: MatchedSets | None = None
    symbols: pd.Index | None = None
    other: Any = None  # a second cohort
    n_hubs: int = 10
    plot_by: Any = None  # a column of the design's traits
    normalize: str = "auto"  # for the second cohort

    @property
    def notes(self) -> list[str]:
        """Say how the symbols and the sets were matched."""
        found = [] if self.symbols is None else [self.symbols.notna()]
        notes = [f"{known.sum():,} of {len(known):,} variables have a symbol." for known in found]
        return notes + ([] if self.sets is None else [self.sets.description])


class Study(NamedTuple):
    """The answers. A table is None if its question was not asked."""

    clustering: Clustering
    data: Dataset
    questions: Questions
    profiles: Floats
    ranked: list[tuple[Ids, Floats]]  # each cluster's members and their kME, the closest first
    traits: pd.DataFrame | None
    enrichment: pd.DataFrame | None
    preservation: pd.DataFrame | None


def ask(
    variables: pd.Index,
    design: Design | None,
    gene_sets: Any,
    gene_names: Any,
    other: Any,
    n_hubs: int = 10,
    plot_by: Any = None,
) -> Questions:
    """Match the arguments of `write_study` to the variables, or say why they do not match."""
    symbols = variable_symbols(gene_names, variables)
    sets = None if gene_sets is None else match_sets(gene_sets, variables, symbols)
    columns = [] if design is None else design.traits.columns.tolist()
    if plot_by is not None and plot_by not in columns:
        tested = listed(columns, 30) or "none"
        raise ParameterError(
            Parameter("plot_by"), f" names {plot_by!r}, but the traits tested are {tested}."
        )
    return Questions(design, sets, symbols, other, n_hubs, plot_by)


def answer(clustering: Clustering, data: Dataset, questions: Questions) -> Study:
    """Make the tests, with the defaults of their own functions."""
    design, sets, _, other, *_ = questions
    profiles = cluster_profiles(clustering, data)
    ranked = list(ranked_members(clustering, data, profiles))
    traits = design and trait_tests(profiles, clustering.clusters, design, clustering.measure)
    enrichment = sets and enrichment_tests(clustering, data, sets)
    preservation = None
    if other is not None:
        cohort = second_cohort(clustering, other, questions.normalize)
        preservation = preservation_tests(clustering, data, ranked, cohort, generator(0))
    return Study(clustering, data, questions, profiles, ranked, traits, enrichment, preservation)
