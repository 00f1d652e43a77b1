"""Decide whether an edge list has a header, and which columns hold the ends and the weight."""

import re
from collections.abc import Sequence

import numpy as np

from gpucore.data.inputs.lengths import refuse_lengths
from gpucore.data.inputs.text import is_numeral, is_word
from gpucore.exceptions import ParameterError
from gpucore.io.columns import Layout
from gpucore.io.detection import headings
from gpucore.io.detection.bounds import SET_HEADER, find_decimal, outline, without_titles
from gpucore.io.names import check_column, matching
from gpucore.io.sheets import Row, Sheet, is_sure_comment, span
from gpucore.io.types import Options
from gpucore.runtime.messages import Message, Parameter

NAME_COLUMNS = Message(
    "Name the columns with ",
    Parameter("source"),
    ", ",
    Parameter("target"),
    " and ",
    Parameter("weight"),
    ", or use no weights with ",
    Parameter("weight", False),
    ".",
)
KONECT = re.compile(rb"% (a?sym|bip) ")


def edge_outline(sheet: Sheet, has_header: bool | None) -> tuple[Layout, bool]:
    """Find the edges and a heading for each column, and say whether the file gave those."""
    table = without_titles(sheet, has_header)
    rows = table.head()
    if has_header is None:
        has_header = _is_header(rows)
    if has_header or is_sure_comment(rows[0].cells):
        del rows[0]
    if not rows:
        raise ParameterError("the edge list has no edges.")
    if has_header:
        return outline(table, True), True
    layout = outline(table.at(rows[0].start), False)
    width = max(span(row.cells) for row in rows[:2])
    for comment in sheet._replace(stop=rows[0].start).head()[-1:]:  # as in "# source target time"
        names = " ".join(comment.cells).lstrip("#% ").split()
        if len(names) == width and names_ends(names):
            return layout._replace(headings=names), True
    if KONECT.match(sheet.text) and width <= 4:
        return layout._replace(headings=["source", "target", "weight", "time"][:width]), True
    numbers = [str(column + 1) for column in range(layout.first, width)]
    return layout._replace(headings=[""] * layout.first + numbers), False


def names_ends(cells: Sequence[str]) -> bool:
    """Tell whether a row is surely a header, and not an edge such as HLA-A to HLA-B."""
    return any(headings.NODES.search(" ".join(_words(cells[end]))) for end in _paired(cells))


def _is_header(rows: list[Row]) -> bool:
    """Tell a header from an edge, which may have a word where its weight should be."""
    line, cells = rows[0][:2]
    names = [cell.strip() for cell in cells[: span(cells)]]
    if any(map(is_numeral, names)) or names[0] in ("#", "%"):
        return False
    recurs = not {*names[:2]}.isdisjoint(cell.strip() for row in rows[1:] for cell in row.cells[:2])
    if names_ends(names) and not recurs:
        return True
    is_edge = recurs and len(names) == 2 and len(rows) > 3 and not _paired(names)
    if is_edge or is_sure_comment(cells):
        return False
    if recurs or any(not any(map(is_numeral, row.cells)) for row in rows[1:2]):
        raise ParameterError(f"line {line} may be a header or an edge. ", SET_HEADER)
    return True


def with_edge_roles(layout: Layout, has_header: bool, options: Options) -> Layout:
    """Say which columns hold the two ends, and which the weights or lengths, if any does."""
    names, rows = layout.headings, layout.body.head()
    is_ignored = matching(names, options, "ignore", "column")
    keys = {c: headings.key(name) for c, name in enumerate(names) if name and not is_ignored[c]}
    cells = {c: [row.cells[c].strip() for row in rows if c < len(row.cells)] for c in keys}
    if options.source is not None or options.target is not None:
        ends = [check_column(names, e, str(getattr(options, e))) for e in ("source", "target")]
    else:
        ends = _paired([name if c in keys else "" for c, name in enumerate(names)])
        if not ends or not has_header:
            ends = _first_two(names, keys, cells, options, has_header)
    others = {column: key for column, key in keys.items() if column not in ends}
    takes_lengths = options.max_length is not None or options.weight is True
    if options.weight is False:
        found = []
    elif options.weight is not None and options.weight is not True:
        found = [check_column(names, "weight", str(options.weight))]
    elif not (found := _headed_as_weights(others, takes_lengths)):
        found = [c for c, key in others.items() if not headings.NOT_WEIGHTS.fullmatch(key)]
        found = [c for c in found if not has_header or any(map(is_numeral, cells[c]))]
        if len(found) == 1 and not takes_lengths and _are_ids_or_times(cells[found[0]]):
            fault = f"column {names[found[0]]!r} seems to hold ids or times. "
            raise ParameterError(fault, NAME_COLUMNS)
    if len({*ends, *found}) != 2 + len(found) or len(found) > 1 or (takes_lengths and not found):
        raise _unclear(names)
    if found and not takes_lengths:
        refuse_lengths(names[found[0]], NAME_COLUMNS)
    decimal = find_decimal(layout, found, options.decimal)
    return layout._replace(names=ends, numbers=found, decimal=decimal, skips_comments=True)


def _headed_as_weights(keys: dict[int, str], takes_lengths: bool) -> list[int]:
    for words in (headings.DISTANCES, *headings.WEIGHTS) if takes_lengths else headings.WEIGHTS:
        if found := [column for column, key in keys.items() if words.fullmatch(key)]:
            return found
    return []


def _words(heading: str) -> list[str]:
    return headings.key(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", heading)).split()


def _paired(names: Sequence[str]) -> list[int]:
    """Find two headings that differ as source and target do, or node1 and node2."""
    keys = list(map(_words, names[:200]))
    pairs = [
        [column, keys.index(twin)]
        for one, other in headings.ENDS
        for column, words in enumerate(keys)
        if one in words and (twin := [other if word == one else word for word in words]) in keys
    ]
    return min(pairs, key=lambda pair: (len(keys[pair[0]]) > 1, min(pair)), default=[])


def _first_two(
    names: list[str],
    keys: dict[int, str],
    cells: dict[int, list[str]],
    options: Options,
    has_header: bool,
) -> list[int]:
    """Take the first columns that are nothing else, unless there is reason to doubt them."""
    known = (*headings.WEIGHTS, headings.DISTANCES, headings.NOT_WEIGHTS)
    plain = [c for c, key in keys.items() if not any(words.fullmatch(key) for words in known)]
    plain = [column for column in plain if names[column] != options.weight]
    if len(plain) > 2:
        first, second, third = (cells[column] for column in plain[:3])
        if all(map(str.isdecimal, first + third)):  # as in "1 pp 2", or "0 17 42" with an id first
            is_relation = all(map(is_word, second)) and 4 * len({*second}) <= len(second)
            if is_relation or (_are_ids_or_times(first) and not _are_ids_or_times(second)):
                raise _unclear(names)
        is_weight = len(plain) == 3 and any(map(is_numeral, third))
        is_weight_known = is_weight or options.weight is not None or "weight" in keys.values()
        if has_header and not is_weight_known:
            raise _unclear(names)
    return plain[:2]


def _are_ids_or_times(cells: list[str]) -> bool:
    """Tell a count of the lines, and Unix times from 1985 on."""
    if not cells or not all(map(str.isdecimal, cells)):
        return False
    values = np.array(list(map(float, cells)))
    return bool(values.min() > 5e8 or (len(values) >= 10 and (np.diff(values) == 1).all()))


def _unclear(names: list[str]) -> ParameterError:
    return ParameterError(f"it is not clear what the columns {names[:20]} are. ", NAME_COLUMNS)
