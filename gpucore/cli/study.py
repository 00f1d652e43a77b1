"""Plan a study from the command's options, before the long work starts."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpucore.analysis.design import Design, study_design
from gpucore.analysis.preservation import shared_variables
from gpucore.analysis.study import Questions, ask
from gpucore.cli.loading import Loaded, load
from gpucore.cli.side_files import SIDE_FILE_OPTIONS, load_side_files, named_columns
from gpucore.data.inputs.annotations import design_matrix, listed
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.messages import Parameter

SIDE_FILES = ("traits", "gene_sets", "gene_names", "other")
STUDY_OPTIONS = (
    *SIDE_FILE_OPTIONS,
    "other",
    "tested",
    "covariates",
    "groups",
    "n_hubs",
    "plot_by",
)
_OF_ONE_FILE = ("format", "sheet", "ignore")  # reading options that a second cohort does not share


class Plan(NamedTuple):
    """What to fit, and what to ask of the result."""

    data: pd.DataFrame
    covariates: pd.DataFrame | None
    questions: Questions
    notes: list[str]


def plan_study(loaded: Loaded, options: dict[str, Any], reading: dict[str, Any]) -> Plan:
    """Check every option and side file against the data."""
    data = loaded.data
    assert isinstance(data, pd.DataFrame)
    side = load_side_files(loaded, options, reading)
    known, tested = side.known, side.traits
    covariates, groups, chosen, shown = (
        named_columns(options, name, known)
        for name in ("covariates", "groups", "tested", "plot_by")
    )
    if covariates and not (is_whole := _is_adjustable(known[covariates])).all():
        data, known = data[is_whole], known[is_whole]
    tested = [
        name
        for name in dict.fromkeys((chosen or tested) + shown)
        if name not in covariates + groups
    ]
    design = None
    if tested:
        design = study_design(
            known[tested + covariates + groups], covariates, groups, data.index, len(data)
        )

    notes, other = [*side.notes, _describe(design, options.get("traits"), groups)], None
    if "other" in options:
        second = load(
            options["other"], {k: v for k, v in reading.items() if k not in _OF_ONE_FILE}, None
        )
        if second.is_network:
            raise ParameterError(Parameter("other"), " needs a table of samples, not a network.")
        shared = shared_variables(data.columns, other := second.data)
        notes += [*second.notes, f"It has {len(shared):,} of the {data.shape[1]:,} variables."]
    given = {name: options[name] for name in ("n_hubs", "plot_by") if name in options}
    questions = ask(data.columns, design, side.sets, side.symbols, other, **given)
    return Plan(data, known[covariates] if covariates else None, questions, notes + questions.notes)


def _is_adjustable(covariates: pd.DataFrame) -> Any:
    """Mark the samples that have every covariate, and name the others."""
    gaps = design_matrix(covariates).isna()
    is_whole = ~gaps.any(axis=1).to_numpy()
    if not is_whole.all():
        lack = (
            f"{(~is_whole).sum():,} of {len(gaps):,} samples, such as "
            f"{gaps.index[~is_whole].tolist()[0]!r}, have no value of "
            f"{listed(gaps.columns[gaps.any().to_numpy()].unique())}"
        )
        if 2 * is_whole.sum() < len(gaps):
            raise ParameterError(
                f"{lack}. Fill it in, or take it out of ", Parameter("covariates"), "."
            )
        warn(f"{lack}, so they cannot be adjusted and are left out of the study.")
    return is_whole


def _describe(design: Design | None, path: Path | None, groups: list[Any]) -> str:
    if design is None:
        return "No trait is tested. --traits gives a table of them."
    origin = "the file's own annotations" if path is None else path.name
    donors = "".join(f" Samples are grouped by {name!r}." for name in groups)
    return f"Traits from {origin}: {listed(design.traits)}.{donors}"
