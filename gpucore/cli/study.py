"""Plan a study from the command's options, before the long work starts."""

from fnmatch import translate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.analysis.design import Design, study_design
from gpucore.analysis.preservation import shared_variables
from gpucore.analysis.samples import batch_columns
from gpucore.analysis.study import Questions, ask
from gpucore.cli.loading import Loaded
from gpucore.cli.side_files import (
    SIDE_FILE_OPTIONS,
    load_second_cohort,
    load_side_files,
    named_columns,
)
from gpucore.data.inputs.annotations import listed
from gpucore.exceptions import ParameterError, warn
from gpucore.io.frames import BackedFrame
from gpucore.runtime.messages import Parameter

SIDE_FILES = ("traits", "gene_sets", "gene_names", "other")
STUDY_OPTIONS = (
    *SIDE_FILE_OPTIONS,
    "tested",
    "covariates",
    "groups",
    "cohorts",
    "dropped",
    "n_hubs",
    "plot_by",
)
MOST_CELLS = 100_000  # that are loaded; more would add nothing to a test or a picture


class Plan(NamedTuple):
    """What to fit, and what to ask of the result."""

    data: pd.DataFrame | BackedFrame
    fitting: dict[str, Any]  # the other arguments of `fit`
    questions: Questions
    notes: list[str]


def plan_study(loaded: Loaded, options: dict[str, Any], reading: dict[str, Any]) -> Plan:
    """Check every option and side file against the data."""
    side = load_side_files(loaded, options)
    data, known, notes = loaded.data, side.known, list(side.notes)
    assert isinstance(data, pd.DataFrame | BackedFrame)
    covariates, groups, cohorts, chosen, shown = (
        named_columns(options, name, known)
        for name in ("covariates", "groups", "cohorts", "tested", "plot_by")
    )
    adjusted = list(dict.fromkeys(covariates + cohorts))  # each cohort has a mean of its own
    if "dropped" in options:
        is_dropped = _named_samples(options["dropped"], data.index)
        notes.append(f"Samples left out: {listed(data.index[is_dropped], 30)}.")
        data, known = data[~is_dropped], known[~is_dropped]
    if not (is_whole := _is_complete(known[adjusted + groups])).all():
        data, known = data[is_whole], known[is_whole]

    traits = dict.fromkeys((chosen or side.traits) + shown)
    tested, design = [name for name in traits if name not in adjusted + groups], None
    if tested:
        columns = known[tested + adjusted + groups]
        design = study_design(columns, adjusted, groups, data.index, len(data))
    notes.append(_describe(design, options.get("traits"), groups))
    fitting = {
        "covariates": known[covariates] if covariates else None,
        "groups": known[groups[0]] if groups else None,
        "cohorts": known[cohorts[0]] if cohorts else None,
    }

    rest = {"batches": batch_columns(known, adjusted), "cohorts": fitting["cohorts"]}
    rest |= {name: value for name, value in options.items() if name in ("n_hubs", "plot_by")}
    if "other" in options:
        second = load_second_cohort(options, reading)
        if second.is_network:
            raise ParameterError(Parameter("other"), " needs a table of samples, not a network.")
        shared = shared_variables(data.columns, second.data)
        rest["other"] = second.data
        notes += [*second.notes, f"It has {len(shared):,} of the {data.shape[1]:,} variables."]
    questions = ask(data.columns, design, side.sets, side.symbols, **rest)
    return Plan(data, fitting, questions, notes + questions.notes)


def plan_on_sample(
    whole: BackedFrame, loaded: Loaded, options: dict[str, Any], reading: dict[str, Any]
) -> Plan:
    """Plan the tests and pictures of a table that stays in its file, on a sample of its cells."""
    sample = loaded._replace(data=whole.sample(MOST_CELLS))
    plan = plan_study(sample, {k: v for k, v in options.items() if k != "dropped"}, reading)
    note = (
        f"The modules and eigengenes.tsv are of all {len(whole):,} cells. The tests, the pictures "
        f"and the other tables of samples are of {len(plan.data):,} cells, drawn at random."
    )
    return plan._replace(notes=[note])


def _named_samples(given: list[str], samples: pd.Index) -> Any:
    """Mark the samples that these names or patterns find. Commas part them."""
    names, is_named = samples.astype(str), np.zeros(len(samples), bool)
    for text in given:
        for pattern in [text] if text in names else map(str.strip, text.split(",")):
            found = names == pattern if pattern in names else names.str.match(translate(pattern))
            if not found.any():
                problem = f" names {pattern!r}, but the samples are {listed(names, 30)}."
                raise ParameterError(Parameter("dropped"), problem)
            is_named |= found
    if is_named.all():
        raise ParameterError(Parameter("dropped"), " leaves no sample.")
    return is_named


def _is_complete(needed: pd.DataFrame) -> Any:
    """Mark the samples that have every covariate, donor and cohort, and name the others."""
    gaps = needed.isna()
    is_whole = ~gaps.any(axis=1).to_numpy()
    if not is_whole.all():
        lack = (
            f"{(~is_whole).sum():,} of {len(gaps):,} samples, such as "
            f"{gaps.index[~is_whole].tolist()[0]!r}, have no value of "
            f"{listed(gaps.columns[gaps.any().to_numpy()])}"
        )
        if 2 * is_whole.sum() < len(gaps):
            raise ParameterError(f"{lack}. Fill it in, or leave out the option that names it.")
        warn(f"{lack}, so they are left out of the study.")
    return is_whole


def _describe(design: Design | None, path: Path | None, groups: list[Any]) -> str:
    if design is None:
        return "No trait is tested. --traits gives a table of them."
    origin = "the file's own annotations" if path is None else path.name
    donors = "".join(f" Samples are grouped by {name!r}." for name in groups)
    return f"Traits from {origin}: {listed(design.traits)}.{donors}"
