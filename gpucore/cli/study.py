"""Read the side files of a study and match them to the data, before the long work starts."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpucore.analysis.design import Design, is_identifier, study_design
from gpucore.analysis.preservation import shared_variables
from gpucore.analysis.study import Questions, ask
from gpucore.cli.loading import Loaded, load
from gpucore.data.inputs.annotations import (
    design_matrix,
    listed,
    matched_rows,
    typed,
    warn_of_absent,
)
from gpucore.exceptions import ParameterError, warn
from gpucore.io import read_annotations, read_gmt
from gpucore.runtime.messages import Parameter

SIDE_FILES = ("traits", "gene_sets", "gene_names", "other")
STUDY_OPTIONS = (
    *SIDE_FILES,
    "tested",
    "covariates",
    "groups",
    "symbol_column",
    "n_hubs",
    "plot_by",
)
_SYMBOL_HEADINGS = ("symbol", r"gene.?name", r"^(gene|name)s?$")  # the first to match decides
_OF_ONE_FILE = ("format", "sheet", "ignore")  # reading options that a second cohort does not share


class Plan(NamedTuple):
    """What to fit, and what to ask of the result."""

    data: pd.DataFrame
    covariates: pd.DataFrame | None
    questions: Questions
    notes: list[str]


def plan_study(loaded: Loaded, options: dict[str, Any], reading: dict[str, Any]) -> Plan:
    """Check every option and side file against the data."""
    data, text = loaded.data, {name: reading[name] for name in ("encoding",) if name in reading}
    assert isinstance(data, pd.DataFrame)
    known, tested = _annotations(loaded, options, text)
    covariates, groups, chosen, shown = (
        _headings(options, name, known) for name in ("covariates", "groups", "tested", "plot_by")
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

    symbols, sets, other = loaded.symbols, None, None
    if "gene_names" in options:
        symbols = _symbols(options["gene_names"], data.columns, options.get("symbol_column"), text)
    if "gene_sets" in options:
        sets = read_gmt(options["gene_sets"], **text)
    notes = [_describe(design, options.get("traits"), groups)]
    if "other" in options:
        second = load(
            options["other"], {k: v for k, v in reading.items() if k not in _OF_ONE_FILE}, None
        )
        if second.is_network:
            raise ParameterError(Parameter("other"), " needs a table of samples, not a network.")
        shared = shared_variables(data.columns, other := second.data)
        notes += [*second.notes, f"It has {len(shared):,} of the {data.shape[1]:,} variables."]
    given = {name: options[name] for name in ("n_hubs", "plot_by") if name in options}
    questions = ask(data.columns, design, sets, symbols, other, **given)
    return Plan(data, known[covariates] if covariates else None, questions, notes + questions.notes)


def _annotations(
    loaded: Loaded, options: dict[str, Any], text: dict[str, Any]
) -> tuple[pd.DataFrame, list[Any]]:
    """Return all that is known of the samples, and the columns that are traits by default."""
    samples = loaded.data.index
    own = pd.DataFrame(index=samples) if loaded.annotations is None else loaded.annotations
    own = matched_rows(own, samples, len(samples), "traits")
    if "traits" not in options:
        return own, [] if "tested" in options else [n for n, c in own.items() if _is_trait(n, c)]
    table = read_annotations(options["traits"], samples, **text)
    given = matched_rows(table, samples, len(samples), "traits")
    warn_of_absent(table, samples, "traits")
    return pd.concat([given, own.drop(columns=given.columns, errors="ignore")], axis=1), list(given)


def _is_trait(name: Any, column: pd.Series) -> bool:
    """Tell whether one of the file's own annotations can be tested. None may stop the run."""
    try:
        column = typed(name, column)
    except ValueError as error:
        warn(f"An annotation is left out. {error}")
        return False
    return column.nunique() > 1 and not is_identifier(column)


def _headings(options: dict[str, Any], name: str, known: pd.DataFrame) -> list[Any]:
    """Return the columns that an option names, repeated or with commas between them."""
    given, headings = options.get(name, []), []
    for text in [given] if isinstance(given, str) else given:
        is_one = text in known or isinstance(given, str)
        headings += [text] if is_one else [part.strip() for part in text.split(",")]
    for heading in headings:
        if not len(known.columns):
            raise ParameterError(
                Parameter(name), f" names {heading!r}, but nothing is known of the samples. Give ",
                Parameter("traits"), " a table with that column.",
            )  # fmt: skip
        if heading not in known:
            raise ParameterError(
                Parameter(name), f" names {heading!r}, but the columns are {listed(known, 30)}."
            )
    return list(dict.fromkeys(headings))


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


def _symbols(
    path: Path, variables: pd.Index, column: str | None, text: dict[str, Any]
) -> pd.Series:
    """Pick the column of symbols: the one asked for, one headed so, or the only one."""
    table = read_annotations(path, variables, **text)
    searches = ([n for n in table if re.search(p, str(n), re.I)] for p in _SYMBOL_HEADINGS)
    varying = [name for name in table if table[name].nunique() > 1 or table.shape[1] == 1]
    found = next(filter(None, searches), varying) if column is None else [column]
    if len(found) > 1 and table.columns.inferred_type == "integer":
        found = found[:1]  # no header, as in the features of 10x
    if len(found) != 1 or found[0] not in table:
        raise ParameterError(
            f"{path}: give ", Parameter("symbol_column"), " the heading of the symbols. Beside the "
            f"variables' names, the file has {listed(table, 30) or 'no column'}.",
        )  # fmt: skip
    return table[found[0]]


def _describe(design: Design | None, path: Path | None, groups: list[Any]) -> str:
    if design is None:
        return "No trait is tested. --traits gives a table of them."
    origin = "the file's own annotations" if path is None else path.name
    donors = "".join(f" Samples are grouped by {name!r}." for name in groups)
    return f"Traits from {origin}: {listed(design.traits)}.{donors}"
