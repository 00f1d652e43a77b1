"""Ask every question of a co-expression study at once, sharing the work between them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.analysis.design import LEAST_SAMPLES, Design
from gpucore.analysis.enrichment import MatchedSets, enrichment_tests, match_sets
from gpucore.analysis.genes import significance_table
from gpucore.analysis.hubs import ranked_members
from gpucore.analysis.preservation import Cohort, preservation_tests, second_cohort
from gpucore.analysis.profiles import cluster_profiles
from gpucore.analysis.samples import SampleChecks, check_samples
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
    batches: pd.DataFrame | None = None  # categories that say how each sample was processed
    cohorts: pd.Series | None = None  # the cohort of each sample, as a category
    other: Any = None  # a second cohort, which the fit did not see
    normalize: str = "auto"  # for that one
    n_hubs: int = 10
    plot_by: Any = None  # a column of the design's traits

    @property
    def notes(self) -> list[str]:
        """Say how the symbols and the sets were matched."""
        found = [] if self.symbols is None else [self.symbols.notna()]
        notes = [f"{known.sum():,} of {len(known):,} variables have a symbol." for known in found]
        return notes + ([] if self.sets is None else [self.sets.description])


class Answers(NamedTuple):
    """What is found of the modules, or of the families. A table is None if it was not asked for."""

    clustering: Clustering
    profiles: Floats
    ranked: list[tuple[Ids, Floats]]  # each cluster's members and their kME, the closest first
    traits: pd.DataFrame | None
    enrichment: pd.DataFrame | None
    preservation: pd.DataFrame | None
    cohort_preservation: pd.DataFrame | None

    @property
    def membership(self) -> Floats:
        """Each variable's kME in its own cluster, or NaN."""
        membership = np.full(len(self.clustering.labels), np.nan)
        for nodes, values in self.ranked:
            membership[nodes] = values
        return membership


class Study(NamedTuple):
    """Every answer. `families` is None unless the method gives them."""

    data: Dataset
    questions: Questions
    samples: SampleChecks
    modules: Answers
    families: Answers | None
    genes: pd.DataFrame | None  # the table of `gene_significance`
    scores: pd.DataFrame | None = None  # of all samples on the modules, if `data` has only some


def ask(
    variables: pd.Index, design: Design | None, gene_sets: Any, gene_names: Any, **rest: Any
) -> Questions:
    """Match the arguments of `write_study` to the variables, or say why they do not match.

    `rest` holds other fields of `Questions`.
    """
    symbols = variable_symbols(gene_names, variables)
    sets = None if gene_sets is None else match_sets(gene_sets, variables, symbols)
    questions = Questions(design, sets, symbols, **rest)
    if questions.cohorts is not None:
        sizes = questions.cohorts.astype(object).value_counts()
        if len(sizes) < 2 or sizes.min() < LEAST_SAMPLES:
            problem = f" needs two or more cohorts, each of {LEAST_SAMPLES} samples or more."
            raise ParameterError(Parameter("cohorts"), problem)
    columns = [] if design is None else design.traits.columns.tolist()
    if questions.plot_by is not None and questions.plot_by not in columns:
        tested = listed(columns, 30) or "none"
        problem = f" names {questions.plot_by!r}, but the traits tested are {tested}."
        raise ParameterError(Parameter("plot_by"), problem)
    return questions


def answer(clustering: Clustering, data: Dataset, questions: Questions) -> Study:
    """Make the tests, with the defaults of their own functions."""
    design, other, families, genes = questions.design, None, None, None
    if questions.other is not None:
        other = second_cohort(clustering, questions.other, questions.normalize)
    modules = _answers(clustering, data, questions, other)
    if clustering.module_tree is not None:
        families = _answers(clustering.families(), data, questions, other)
    if design is not None:
        genes = significance_table(clustering, data, design, clustering.measure)
    samples = check_samples(clustering, data, design, questions.batches)
    return Study(data, questions, samples, modules, families, genes)


def _answers(
    clustering: Clustering, data: Dataset, questions: Questions, other: Cohort | None
) -> Answers:
    profiles = cluster_profiles(clustering, data)
    ranked = ranked_members(clustering, data, profiles)
    traits = enrichment = preservation = between = None
    if questions.design is not None:
        traits = trait_tests(profiles, clustering.clusters, questions.design, clustering.measure)
    if questions.sets is not None:
        enrichment = enrichment_tests(clustering, data, questions.sets)
    if other is not None:
        preservation = preservation_tests(clustering, data, ranked, other, generator(0))
    if questions.cohorts is not None:
        between = _between_cohorts(clustering, data, ranked, questions.cohorts)
    return Answers(clustering, profiles, ranked, traits, enrichment, preservation, between)


def _between_cohorts(
    clustering: Clustering, data: Dataset, ranked: list[tuple[Ids, Floats]], cohorts: pd.Series
) -> pd.DataFrame:
    """Test each cluster's preservation from the largest cohort to each of the others."""
    names = cohorts.dropna().unique()
    parts = {name: data.take_rows(np.flatnonzero(cohorts == name)) for name in names}
    reference, *others = sorted(parts, key=lambda name: -parts[name].shape[0])
    variables, tables = np.arange(data.shape[1]), []
    for name in others:
        cohort = Cohort(parts[name], variables)
        table = preservation_tests(clustering, parts[reference], ranked, cohort, generator(0))
        tables.append(table.assign(reference=reference, cohort=name))
    return pd.concat(tables, ignore_index=True)
