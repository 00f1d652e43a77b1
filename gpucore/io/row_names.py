"""Find the column that names the rows of a table."""

import re
from typing import Any

from gpucore.data.inputs.cells import is_gap, is_numeral, is_word
from gpucore.exceptions import ParameterError
from gpucore.io import layouts
from gpucore.io.columns import Columns, spread, stripped
from gpucore.io.names import ID_HEADING, are_ids, check_column, matching
from gpucore.io.types import Options
from gpucore.runtime.messages import Parameter


def is_name_heading(heading: str) -> bool:
    """Tell whether a column under this heading likely holds names, even if they are numbers."""
    if not heading or heading[-1].isdigit():  # as the names of most samples and genes end
        return heading.lower() in ("", "unnamed: 0")
    return bool(ID_HEADING.fullmatch(heading) or layouts.NAMES.fullmatch(layouts.key(heading)))


def text_columns(headings: list[str], first: int, options: Options) -> set[int]:
    """List the columns from `first` on whose numbers may be names, or are of no use."""
    is_ignored = matching(headings, options, "ignore", "column")
    keys = list(map(layouts.key, headings[:50]))
    found = {first, first + is_ignored[first:].argmin().item(), *range(len(layouts.leading(keys)))}
    for column, heading in enumerate(headings):
        is_known = column < len(keys) and (
            layouts.ANNOTATIONS.fullmatch(keys[column])
            or layouts.ROW_NUMBERS.fullmatch(keys[column])
        )
        if (
            is_known
            or is_ignored[column]
            or heading == options.row_names
            or is_name_heading(heading)
        ):
            found.add(max(column, first))
    return found


def counts_rows(key: str, cells: Any) -> bool:
    """Tell the row numbers that R and pandas write, of which a filter may have left only some."""
    if key and not layouts.ROW_NUMBERS.fullmatch(key):
        return False
    sample = spread(cells)
    return are_ids(sample) and all(
        float(cell) <= 10 * len(cells) and cell == str(int(cell)) for cell in sample
    )


def row_names(
    headings: list[str], keys: list[str], columns: Columns, options: Options, declared: int
) -> tuple[int | None, list[str]]:
    """Return the column of names, or None if there is none, and the name of each row."""
    named = _name_column(headings, keys, columns.texts, options, declared)
    if named is not None:
        return named, stripped(columns.texts[named])
    if options.row_names is None and keys[:3] == ["chr", "start", "end"]:
        return None, list(map("{}:{}-{}".format, *(stripped(columns.texts[c]) for c in range(3))))
    return None, list(map(str, range(1, len(columns.lines) + 1)))


def _name_column(
    headings: list[str], keys: list[str], texts: dict[int, Any], options: Options, declared: int
) -> int | None:
    if isinstance(options.row_names, str):
        return check_column(headings, "row_names", options.row_names)
    if options.row_names is not None:
        return min(texts) if options.row_names else None
    if layouts.leading(keys):
        return 1
    is_ignored = matching(headings, options, "ignore", "column")
    first, *others = [column for column in sorted(texts) if not is_ignored[column]] or [min(texts)]
    heading, by_rows = headings[first], options.variables == "rows"
    titled = (c for c in others if headings[c] and is_name_heading(headings[c]))
    if counts_rows(keys[first], texts[first]) and (by_rows or keys[first] != "id"):
        next_door = [column for column in others if column == first + 1]
        return next((c for c in (*next_door, *titled) if _are_names(texts[c])), None) or (
            first if declared or by_rows or is_name_heading(heading) else _unsure(heading)
        )
    if declared or is_name_heading(heading):
        return first
    cells = [cell for cell in spread(texts[first]) if not is_gap(cell)]
    numerals = list(filter(is_numeral, cells))
    if layouts.has_features(keys, options.variables) and layouts.ANNOTATIONS.fullmatch(keys[first]):
        return next((c for c in titled if _are_names(texts[c], str.strip)), None)
    if 2 * len(numerals) < len(cells) or any(re.fullmatch(r"0\d+", cell) for cell in numerals):
        is_class = 2 * len(set(cells)) <= len(cells)
        return next((c for c in titled if is_class and _are_names(texts[c])), first)
    # Variables in rows are expected to have names; samples in rows often have none.
    stems = {re.sub(r"\d+", "", key) for key in keys[first : first + 2]}
    is_id = bool(numerals) and are_ids(numerals)
    if by_rows and (not is_id or (len(stems) == 1 and options.header is not False)):
        return next((c for c in titled if _are_names(texts[c])), None) or _unsure(heading)
    return _unsure(heading) if is_id != by_rows else first if is_id else None


def _are_names(cells: Any, is_name: Any = is_word) -> bool:
    sample = spread(cells)
    return 2 * len(set(filter(is_name, sample))) > len(sample) > 0


def _unsure(heading: str) -> int:
    raise ParameterError(
        f"column {heading!r} may hold names or values. Set ",
        Parameter("row_names", True),
        " if they are names, ",
        Parameter("row_names", "COLUMN"),
        " if another column has the names, or ",
        Parameter("row_names", False),
        " if there are none.",
    )
