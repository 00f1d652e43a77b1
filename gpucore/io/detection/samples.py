"""Tell the columns of measurements from the annotations and statistics beside them."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from itertools import groupby

import numpy as np

from gpucore.data.inputs.text import is_gap, is_numeral
from gpucore.exceptions import ParameterError
from gpucore.io.columns import FLAGS, Layout
from gpucore.io.detection import headings
from gpucore.io.detection.bounds import find_decimal
from gpucore.io.detection.names import are_row_numbers, name_columns
from gpucore.io.names import Mask, wanted
from gpucore.io.numbers import parse_cells
from gpucore.io.types import Options
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Message, Parameter, Wording

_PLAIN = re.compile(r"(-?\d+(\.\d+)?(\n|\Z))*")
_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+ ?| )[^\d\s]{1,6}")


def with_roles(layout: Layout, options: Options) -> Layout:
    """Say which columns hold names, numbers and text, judging by rows from all over the table."""
    width, by_rows = len(layout.headings), options.variables == "rows"
    keys, cells = list(map(headings.key, layout.headings)), layout.sample()
    decimal = find_decimal(layout, range(layout.first + 1, width), options.decimal)
    names = name_columns(layout, keys, cells, options)
    layout = layout._replace(names=names, decimal=decimal)
    if len(names) == 1 and _is_square(layout, cells[names[0]], layout.headings[names[0] + 1 :]):
        layout = layout._replace(declared=names[0] + 1)
    is_kept, flags = _measurements(layout, keys, cells, options)
    is_kept &= wanted(layout.headings, "columns", options)
    others = [column for column in np.flatnonzero(~is_kept).tolist() if column not in names]
    marks = [c for c in others if by_rows and headings.DECOY_MARKS.fullmatch(keys[c])]
    return layout._replace(
        numbers=np.flatnonzero(is_kept).tolist(),
        flags=flags,
        texts=_symbol_column(others, keys, cells) + marks if by_rows else others,
        marks=marks,
    )


def _is_square(layout: Layout, rows: list[str], columns: list[str]) -> bool:
    """Tell a matrix with the same names on both sides, in which even 'Length' is a variable."""
    return bool(rows) and set(rows) <= set(columns) and layout.body.count_lines() >= len(columns)


def _measurements(
    layout: Layout, keys: list[str], cells: list[list[str]], options: Options
) -> tuple[Mask, list[int]]:
    """Mark the columns that should hold the values, and list those of True and False."""
    is_kept, flags = np.ones(len(keys), np.bool_), []
    is_kept[: layout.declared or len(headings.leading(keys))] = False
    is_kept[list(layout.names)] = False
    for column in np.flatnonzero(is_kept).tolist():
        is_id = headings.is_id_heading(layout.headings[column])
        if column < min(layout.names, default=0):
            is_id |= are_row_numbers(keys[column], cells[column], layout)
        if not is_id and _PLAIN.fullmatch("\n".join(cells[column])):
            continue  # the usual column, seen at once
        words = {cell.lower() for cell in cells[column] if not is_gap(cell)}
        if words and words <= set(FLAGS):
            flags.append(column)
        elif not layout.declared:
            is_kept[column] = not _is_text(cells[column], layout.decimal, is_id)
    if not layout.declared and headings.has_features(keys, options.variables == "rows"):
        if is_kept.sum() > len(flags):  # beside samples, True and False are about the variable
            is_kept[flags] = False
        is_other = statistics(keys, is_kept)
        is_other |= _annotations(keys, is_kept & ~is_other)
        is_kept &= ~is_other | [heading in options.samples for heading in layout.headings]
    return is_kept, flags


def _is_text(cells: list[str], decimal: str, is_id: bool) -> bool:
    """Tell a column of text or ids, in which cells may be whole numbers, from one of numbers."""
    parsed, refused = parse_cells(cells, decimal)
    numbers = np.array(parsed)[~np.isnan(parsed)]
    n_numerals = sum(is_numeral(cells[i]) or bool(_WITH_UNIT.fullmatch(cells[i])) for i in refused)
    is_mostly_text = len(refused) - n_numerals > n_numerals + len(numbers)
    return (is_id or is_mostly_text) and bool((numbers == numbers.round()).all())


def _symbol_column(columns: list[int], keys: list[str], cells: list[list[str]]) -> list[int]:
    """Find the gene symbols. A description of one word is a symbol too, as in GTEx."""
    found = [column for column in columns if headings.SYMBOLS.fullmatch(keys[column])]
    found += [c for c in columns if keys[c] == "description" and " " not in "".join(cells[c])]
    return found[:1]


def statistics(keys: list[str], candidates: Mask) -> Mask:
    """Mark the means, deviations and tests that stand beside the samples."""
    found = np.array([bool(headings.STATISTICS.search(key)) for key in keys], np.bool_)
    # If they would leave under 3 samples, the table is one of group means, such as "liver mean".
    if (candidates & ~found).sum() < min(3, (candidates & found).sum()):
        found = np.array([bool(headings.STATISTICS.fullmatch(key)) for key in keys], np.bool_)
    if not found.any():
        return found
    subjects = {"", *(_without(headings.STATISTICS, keys[i]) for i in np.flatnonzero(found))}
    may_be = [
        bool(headings.DOUBTFUL.search(key)) and _without(headings.DOUBTFUL, key) in subjects
        for key in keys
    ]
    for index in range(1, len(keys)):
        found[index] |= found[index - 1] and may_be[index]
    for index in reversed(range(len(keys) - 1)):  # before a mean, a lone F or N is a sample
        found[index] |= found[index + 1] and may_be[index] and len(keys[index]) > 1
    return found


def _annotations(keys: list[str], candidates: Mask) -> Mask:
    """Mark the columns that describe the variables: the known ones, and a few among those."""
    found = np.array([bool(headings.ANNOTATIONS.fullmatch(key)) for key in keys], np.bool_)
    rest = np.flatnonzero(candidates & ~found)
    runs = [list(run) for _, run in groupby(rest, np.cumsum(found).__getitem__)]
    samples = max(runs, key=len, default=[])  # they stand side by side, and most have a digit
    apart = [index for run in runs if run is not samples for index in run]
    if 2 * len(apart) <= len(samples):
        found[[index for index in apart if not re.search(r"\d", keys[index])]] = True
    return found


def check_one_kind(names: list[str], others: list[str], values: Floats) -> None:
    """Refuse samples that mix kinds of measurement, such as counts and TPM."""
    keys = list(map(headings.key, names))
    if any(map(headings.MEASURES.search, keys)):
        subjects: dict[str, int] = {}
        for index, key in enumerate(keys):
            other = subjects.setdefault(_without(headings.MEASURES, key), index)
            if keys[other] != key:
                raise _mixed(names, other, index, "are two kinds of value for one sample")
        # A tool that writes annotations we know, and units on its samples, writes others too.
        has_unit = [bool(headings.UNITS.search(key)) for key in keys]
        is_annotated = any(headings.ANNOTATIONS.fullmatch(headings.key(name)) for name in others)
        if is_annotated and 3 <= sum(has_unit) < len(keys):
            raise _mixed(names, has_unit.index(True), has_unit.index(False), "are not of one kind")
    unnumbered = [index for index, key in enumerate(keys) if not re.search(r"\d", key)]
    if 0 < 4 * len(unnumbered) < len(keys):
        head = np.nan_to_num(values[:, :1000])
        sizes, is_whole = np.abs(head).mean(axis=1), (head == head.round()).all(axis=1)
        usual = np.delete(np.arange(len(keys)), unnumbered)
        for index in unnumbered:
            is_huge = sizes[index] > 20 * sizes[usual].max()  # more than depth ever differs
            if is_huge or (is_whole[usual].all() and not is_whole[index]):
                raise _mixed(names, usual[0], index, "are unlike in heading and in values")


def _without(words: re.Pattern[str], key: str) -> str:
    return " ".join(words.sub("", key).split())


def _mixed(names: list[str], one: int, other: int, fault: str) -> ParameterError:
    """Word the refusal, with a pattern for one kind. Of intensities, the longest is the best."""
    patterns = Counter(
        pattern
        for name in names
        for cut in re.finditer(r"[\W_]+", name)
        for pattern in (name[: cut.end()] + "*", "*" + name[cut.start() :])
        if headings.MEASURES.search(headings.key(pattern))
    )

    def merit(pattern: str) -> tuple[bool, bool, int, int]:
        keys = [headings.key(name) for name in names if fnmatchcase(name, pattern)]
        is_one_kind = len({_without(headings.MEASURES, key) for key in keys}) == len(keys) > 1
        words = headings.key(pattern)
        is_intensity = bool(headings.INTENSITIES.search(words)) and "count" not in words
        return is_one_kind, is_intensity, len(keys), len(pattern)

    best = max((pattern for pattern, _ in patterns.most_common(100)), key=merit, default="")
    advice = Message("Select the samples with ", Parameter("samples"))
    if patterns[best] > 1:
        quoted = Wording(f'"{best}"', f'"{best}"')
        advice = Message(advice, ", such as ", Parameter("samples", quoted))
    advice = Message(advice, ", or leave a column out with ", Parameter("ignore"), ".")
    return ParameterError(f"columns {names[one]!r} and {names[other]!r} {fault}. ", advice)
