"""Read a study's sample sheet, gene names and gene sets, and match them to the data."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.analysis.design import is_identifier
from gpucore.cli.converters import encoding, path
from gpucore.cli.loading import Loaded, load
from gpucore.data.inputs.annotations import (
    as_category,
    kind_by_heading,
    listed,
    matched_rows,
    matched_with_remarks,
    may_be_codes,
    typed,
    warn_of_absent,
)
from gpucore.exceptions import ParameterError, warn
from gpucore.io import read_annotations, read_gene_sets
from gpucore.runtime.messages import Message, Parameter

# Each side file has its own reading options: --traits-sheet is the `sheet` of --traits.
_READING = {
    "traits": ("encoding", "sheet", "decimal", "row_names"),
    "gene_names": ("encoding", "sheet", "decimal", "row_names"),
    "gene_sets": ("encoding", "sheet"),
    "other": ("encoding", "sheet", "format", "ignore"),
}
_SPELLED = {"row_names": "names_from", "other": "second_cohort"}  # where a flag is not its dest
SIDE_FILE_OPTIONS = (
    *_READING,
    *(f"{file}_{option}" for file, options in _READING.items() for option in options),
    "symbol_column",
    "categorical",
    "numeric",
)
_FEW_LEVELS = 12  # batches are seldom more, and measurements seldom take fewer values
_SYMBOL_HEADINGS = ("symbol", r"gene.?name", r"^(gene|name)s?$")  # the first to match decides


class SideFiles(NamedTuple):
    """What the side files, and the data's own annotations, say."""

    known: pd.DataFrame  # a row for each sample of the data, in its order
    traits: list[Any]  # the columns of `known` that are tested by default
    symbols: pd.Series | None
    sets: dict[str, list[str]] | None
    notes: list[str]  # how the files were read and matched


# fmt: off
def add_side_file_options(add: Callable[..., object]) -> None:
    add("--traits", type=path, metavar="FILE",
        help="a table with a row for each sample (default: a GEO or h5ad file's annotations)")
    add("--categorical", action="append", metavar="COLUMN",
        help="this trait's numbers are codes, as of batches; may be repeated")
    add("--numeric", action="append", metavar="COLUMN", help="they are amounts; may be repeated")
    add("--gene-sets", type=path, metavar="FILE",
        help="sets to test for over-representation: GMT, or a table of terms and genes")
    add("--gene-names", type=path, metavar="FILE", help="a table from variables to gene symbols")
    add("--symbol-column", metavar="COLUMN", help="its column of symbols, if it has several")
    for file, options in _READING.items():
        for option in options:
            owner, plain = (_flag(Parameter(_SPELLED.get(name, name))) for name in (file, option))
            add(owner + plain[1:], dest=f"{file}_{option}", metavar="TEXT",
                type=encoding if option == "encoding" else str, help=f"as {plain}, for {owner}")
# fmt: on


def load_side_files(loaded: Loaded, options: dict[str, Any]) -> SideFiles:
    """Read the files that `options` names. FILE's own reading options do not reach them."""
    known, traits, notes = _annotations(loaded, options)
    known, traits, kinds = _with_kinds(known, traits, options)
    traits = [name for name in traits if known[name].nunique() > 1]
    if "traits" not in options:  # a file's own annotations are full of ids, which need no warning
        traits = [name for name in traits if not is_identifier(known[name])]
    variables, symbols, sets = loaded.data.columns, loaded.contents.symbols, None
    if "gene_names" in options:
        table = _read(read_annotations, "gene_names", variables, options)
        symbols = _symbols(table, options["gene_names"], options.get("symbol_column"))
    if "gene_sets" in options:
        genes = [*variables, *([] if symbols is None else symbols)]
        sets = _read(read_gene_sets, "gene_sets", genes, options)
    return SideFiles(
        known, traits, symbols, sets, [note.for_command(_flag) for note in notes + kinds]
    )


def load_second_cohort(options: dict[str, Any], reading: dict[str, Any]) -> Loaded:
    """Read it as FILE was read, apart from the options that can only be about one file."""
    shared = {k: v for k, v in reading.items() if k not in ("format", "sheet", "ignore")}
    return _read(lambda path, _, **own: load(path, shared | own, None), "other", (), options)


def _read(reader: Callable[..., Any], file: str, names: Any, options: dict[str, Any]) -> Any:
    """Read a side file with its own options, and make an error advise those."""
    own = {option: f"{file}_{option}" for option in _READING[file]}
    given = {option: options[name] for option, name in own.items() if name in options}
    try:
        return reader(options[file], names, **given)
    except ParameterError as error:
        parts = [
            Parameter(own.get(part.name, part.name), part.value)
            if isinstance(part, Parameter)
            else part
            for part in Message(error).parts
        ]
        raise ParameterError(*parts) from error


def _annotations(
    loaded: Loaded, options: dict[str, Any]
) -> tuple[pd.DataFrame, list[Any], list[Message]]:
    """Return all that is known of the samples, the default traits, and how rows were matched."""
    samples = loaded.data.index
    own = loaded.contents.annotations
    own = pd.DataFrame(index=samples) if own is None else own
    own = matched_rows(own, samples, len(samples), "traits")
    if "traits" not in options:
        return own, list(own), []
    table = _read(read_annotations, "traits", samples, options)
    given, remarks = matched_with_remarks(table, samples, len(samples), "traits")
    warn_of_absent(table, samples, "traits")
    known = pd.concat([given, own.drop(columns=given.columns, errors="ignore")], axis=1)
    return known, list(given), remarks


def _with_kinds(
    known: pd.DataFrame, traits: list[Any], options: dict[str, Any]
) -> tuple[pd.DataFrame, list[Any], list[Message]]:
    """Make each column in use one of numbers or of categories, and say which where that is open.

    A default trait that is neither is left out, so that it does not stop the run.
    """
    covariates, tested, groups, cohorts, categorical, numeric = (
        named_columns(options, name, known)
        for name in ("covariates", "tested", "groups", "cohorts", "categorical", "numeric")
    )
    if both := [name for name in categorical if name in numeric]:
        raise ParameterError(
            Parameter("categorical"), " and ", Parameter("numeric"), f" both name {both[0]!r}."
        )
    known, columns, notes = known.copy(), {}, []
    for name in dict.fromkeys([*covariates, *groups, *cohorts, *(tested or traits)]):
        if name in (*categorical, *groups, *cohorts):
            columns[name] = as_category(known[name])
        elif name in numeric:
            columns[name] = _numbers(name, known[name])
        else:
            try:
                columns[name] = column = typed(name, known[name])
            except ParameterError as error:
                problem = Message(error, " If they are codes, give ", _naming("categorical", name))
                if name in (*covariates, *tested):
                    raise ParameterError(problem, ".") from error
                warn(Message("A trait is left out. ", problem, "."))
                continue
            if _are_whole_numbers(column) and kind_by_heading(name) == "category":
                columns[name] = as_category(column)
                taken = f"The numbers in {name!r} are taken for codes. If they are amounts, give "
                notes.append(Message(taken, _naming("numeric", name), "."))
            elif name in covariates:
                _require_amounts(name, column)
    for name, column in columns.items():
        known[name] = column
    if covariates:
        kinds = (f"{name!r} as {_kind(known[name])}" for name in covariates)
        notes.append(Message(f"Adjusting for {', '.join(kinds)}."))
    return known, [name for name in traits if name in columns], notes


def _are_whole_numbers(column: pd.Series) -> bool:
    """Two values do not count: as numbers or as levels, they give the same result."""
    return column.dtype.kind == "f" and column.nunique() > 2 and not (column.dropna() % 1).any()


def _numbers(name: Any, column: pd.Series) -> pd.Series:
    numbers = typed(name, column.astype(object))
    if numbers.dtype.kind != "f":
        levels = listed(numbers.cat.categories, 3)
        raise ParameterError(Parameter("numeric"), f" names {name!r}, which holds {levels}.")
    return numbers


def _require_amounts(name: Any, column: pd.Series) -> None:
    """Refuse a covariate that may be codes: a line through those would leave most of the effect."""
    if not may_be_codes(column) or kind_by_heading(name) == "number":
        return
    levels = np.unique(column.dropna()).astype(np.int64)
    if len(levels) <= _FEW_LEVELS or (np.diff(levels) == 1).all():
        raise ParameterError(
            f"The covariate {name!r} repeats the whole numbers {listed(levels.tolist(), 5)}. Give ",
            _naming("categorical", name),
            " if they are codes, as of batches, or ",
            _naming("numeric", name),
            " if they are amounts.",
        )


def _naming(option: str, column: Any) -> Parameter:
    return Parameter(option, shlex.quote(str(column)))


def _flag(parameter: Parameter) -> str:
    flag = "--" + parameter.name.replace("_", "-")
    return flag if parameter.value is ... else f"{flag} {parameter.value}"


def _kind(column: pd.Series) -> str:
    return "a number" if column.dtype.kind == "f" else f"{column.nunique():,} categories"


def named_columns(options: dict[str, Any], name: str, known: pd.DataFrame) -> list[Any]:
    """Return the columns that an option names, repeated or with commas between them."""
    given, headings = options.get(name, []), []
    for text in [given] if isinstance(given, str) else given:
        is_one = text in known or isinstance(given, str)
        headings += [text] if is_one else [part.strip() for part in text.split(",")]
    for heading in headings:
        if not len(known.columns):
            raise ParameterError(
                Parameter(name),
                f" names {heading!r}, but nothing is known of the samples. Give ",
                Parameter("traits"),
                " a table with that column.",
            )
        if heading not in known:
            raise ParameterError(
                Parameter(name), f" names {heading!r}, but the columns are {listed(known, 30)}."
            )
    return list(dict.fromkeys(headings))


def _symbols(table: pd.DataFrame, path: Path, column: str | None) -> pd.Series:
    """Pick the column of symbols: the one asked for, one headed so, or the only one."""
    searches = ([n for n in table if re.search(p, str(n), re.I)] for p in _SYMBOL_HEADINGS)
    varying = [name for name in table if table[name].nunique() > 1 or table.shape[1] == 1]
    found = next(filter(None, searches), varying) if column is None else [column]
    if len(found) > 1 and all(str(name).isdecimal() for name in table):
        found = found[:1]  # no header, as in the features of 10x
    if len(found) != 1 or found[0] not in table:
        raise ParameterError(
            f"{path}: give ",
            Parameter("symbol_column"),
            " the heading of the symbols. Beside the "
            f"variables' names, the file has {listed(table, 30) or 'no column'}.",
        )
    return table[found[0]]
