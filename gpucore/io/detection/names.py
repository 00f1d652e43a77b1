"""Find the column that names the rows of a table, from a sample of each column's cells."""

import re

from gpucore.data.inputs.text import is_gap, is_numeral, is_word
from gpucore.exceptions import ParameterError
from gpucore.io.columns import Layout
from gpucore.io.detection import headings
from gpucore.io.names import are_ids, check_column, matching
from gpucore.io.types import Options
from gpucore.runtime.messages import Parameter


def name_columns(
    layout: Layout, keys: list[str], cells: list[list[str]], options: Options
) -> list[int]:
    """Return the column of names, the three of a place in the genome, or none."""
    if isinstance(options.row_names, str):
        return [check_column(layout.headings, "row_names", options.row_names)]
    if options.row_names is not None:
        return [layout.first] if options.row_names else []
    if headings.leading(keys):
        return [1]
    found = _guess(layout, keys, cells, options)
    return [0, 1, 2] if not found and keys[:3] == ["chr", "start", "end"] else found


def are_row_numbers(key: str, cells: list[str], layout: Layout) -> bool:
    """Tell the row numbers that R and pandas write, of which a filter may have left a tenth."""
    if (key and not headings.ROW_NUMBERS.fullmatch(key)) or not are_ids(cells):
        return False
    most = 10 * layout.body.count_lines()
    return all(float(cell) <= most and cell == str(int(cell)) for cell in cells)


def _guess(layout: Layout, keys: list[str], cells: list[list[str]], options: Options) -> list[int]:
    """Take the first column, unless it holds something else and another is headed like names."""
    is_ignored = matching(layout.headings, options, "ignore", "column")
    columns = [column for column in range(layout.first, len(keys)) if not is_ignored[column]]
    first, *others = columns or [layout.first]
    heading, by_rows = layout.headings[first], options.variables == "rows"
    is_headed = layout.declared > 0 or headings.is_name_heading(heading)
    # Lazily, since a table may have 100,000 columns.
    headed = (c for c in others if keys[c] and headings.is_name_heading(layout.headings[c]))
    named = ([c] for c in headed if _are_distinct(cells[c], list(filter(is_word, cells[c]))))
    filled = [cell for cell in cells[first] if not is_gap(cell)]
    numerals = list(filter(is_numeral, filled))

    if are_row_numbers(keys[first], cells[first], layout) and (by_rows or keys[first] != "id"):
        beside = cells[first + 1] if first + 1 in others else []
        if _are_distinct(beside, list(filter(is_word, beside))):
            return [first + 1]
        if found := next(named, [first] if is_headed or by_rows else []):
            return found
    elif is_headed:
        return [first]
    elif headings.has_features(keys, by_rows) and headings.ANNOTATIONS.fullmatch(keys[first]):
        return next(([c] for c in headed if _are_distinct(cells[c], cells[c])), [])
    elif 2 * len(numerals) < len(filled) or any(re.fullmatch(r"0\d+", n) for n in numerals):
        return [first] if _are_distinct(filled, filled) else next(named, [first])
    elif by_rows:  # variables are expected to have names, but the first of s1, s2 is a sample
        stems = {re.sub(r"\d+", "", key) for key in keys[first : first + 2]}
        if numerals and are_ids(numerals) and (len(stems) > 1 or options.header is False):
            return [first]
        if found := next(named, []):
            return found
    elif not numerals or not are_ids(numerals):  # samples often have no names
        return []
    raise ParameterError(
        f"column {heading!r} may hold names or values. Set ",
        Parameter("row_names", True),
        " if they are names, ",
        Parameter("row_names", "COLUMN"),
        " if another column has the names, or ",
        Parameter("row_names", False),
        " if there are none.",
    )


def _are_distinct(cells: list[str], names: list[str]) -> bool:
    """Tell whether most cells hold a name of their own, unlike those of a class."""
    return 2 * len(set(names)) > len(cells)
