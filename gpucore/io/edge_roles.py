"""Decide whether an edge list has a header, and which columns hold the ends and the weight."""

import re
from collections.abc import Sequence

import numpy as np

from gpucore.data.inputs.cells import is_numeral, is_word
from gpucore.data.inputs.lengths import refuse_lengths
from gpucore.exceptions import ParameterError
from gpucore.io import layouts
from gpucore.io.names import check_column, matching
from gpucore.io.sheets import Row, is_prose, span
from gpucore.io.types import Options
from gpucore.runtime.messages import Message, Parameter

NAME_COLUMNS = Message(
    "Name the columns with ", Parameter("source"), ", ", Parameter("target"), " and ",
    Parameter("weight"), ", or use no weights with ", Parameter("weight", False), ".",
)  # fmt: skip


def names_ends(cells: Sequence[str]) -> bool:
    """Tell whether a row is surely a header, and not an edge such as HLA-A to HLA-B."""
    return any(layouts.NODES.search(" ".join(_words(cells[end]))) for end in _twins(cells))


def is_header(rows: list[Row]) -> bool:
    """Tell a header from an edge, which may have a word where its weight should be."""
    line, cells = rows[0][:2]
    names = [cell.strip() for cell in cells[: span(cells)]]
    if any(map(is_numeral, names)) or names[0] in ("#", "%"):
        return False
    recurs = not {*names[:2]}.isdisjoint(cell.strip() for row in rows[1:] for cell in row.cells[:2])
    if names_ends(names) and not recurs:
        return True
    if is_prose(cells) or (recurs and len(names) == 2 and len(rows) > 3 and not _twins(names)):
        return False
    if recurs or any(not any(map(is_numeral, row.cells)) for row in rows[1:2]):
        raise ParameterError(
            f"line {line} may be a header or an edge. Set ",
            Parameter("header", True), " or ", Parameter("header", False), ".",
        )  # fmt: skip
    return True


def roles(
    headings: list[str], rows: list[Row], options: Options, has_header: bool
) -> tuple[list[int], int | None]:
    """Return the columns of the two ends, and that of the weights or lengths if there is one."""
    is_ignored = matching(headings, options, "ignore", "column")
    keys = {c: layouts.key(name) for c, name in enumerate(headings) if name and not is_ignored[c]}
    cells = {c: [row.cells[c].strip() for row in rows if c < len(row.cells)] for c in keys}
    if options.source is not None or options.target is not None:
        ends = [check_column(headings, e, str(getattr(options, e))) for e in ("source", "target")]
    else:
        ends = _twins([name * (has_header and c in keys) for c, name in enumerate(headings)])
        ends = ends or _first_two(headings, keys, cells, options, has_header)
    others = {column: key for column, key in keys.items() if column not in ends}
    takes_lengths = options.max_length is not None or options.weight is True
    if options.weight is False:
        found = []
    elif options.weight is not None and options.weight is not True:
        found = [check_column(headings, "weight", str(options.weight))]
    else:
        known = (layouts.DISTANCES,) * takes_lengths + layouts.WEIGHTS
        by_heading = ([c for c, key in others.items() if words.fullmatch(key)] for words in known)
        found = next(filter(None, by_heading), [])
        if not found:
            found = [c for c, key in others.items() if not layouts.NOT_WEIGHTS.fullmatch(key)]
            found = [c for c in found if not has_header or any(map(is_numeral, cells[c]))]
            if len(found) == 1 and not takes_lengths and _are_ids_or_times(cells[found[0]]):
                fault = f"column {headings[found[0]]!r} seems to hold ids or times. "
                raise ParameterError(fault, NAME_COLUMNS)
    if len({*ends, *found}) != 2 + len(found) or not takes_lengths <= len(found) <= 1:
        raise _unclear(headings)
    if found and not takes_lengths:
        refuse_lengths(headings[found[0]], NAME_COLUMNS)
    return ends, found[0] if found else None


def _words(heading: str) -> list[str]:
    return layouts.key(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", heading)).split()


def _twins(headings: Sequence[str]) -> list[int]:
    """Find two headings that differ as source and target do, or node1 and node2."""
    keys = list(map(_words, headings[:200]))
    pairs = [
        [column, keys.index(twin)]
        for one, other in layouts.ENDS
        for column, words in enumerate(keys)
        if one in words and (twin := [other if word == one else word for word in words]) in keys
    ]
    return min(pairs, key=lambda pair: (len(keys[pair[0]]) > 1, min(pair)), default=[])


def _first_two(
    headings: list[str],
    keys: dict[int, str],
    cells: dict[int, list[str]],
    options: Options,
    has_header: bool,
) -> list[int]:
    """Take the first columns that are nothing else, unless there is reason to doubt them."""
    known = (*layouts.WEIGHTS, layouts.DISTANCES, layouts.NOT_WEIGHTS)
    plain = [c for c, key in keys.items() if not any(words.fullmatch(key) for words in known)]
    plain = [column for column in plain if headings[column] != options.weight]
    if len(plain) > 2:
        first, second, third = (cells[column] for column in plain[:3])
        if all(map(str.isdecimal, first + third)):  # as in "1 pp 2", or "0 17 42" with an id first
            is_relation = all(map(is_word, second)) and 4 * len({*second}) <= len(second)
            if is_relation or (_are_ids_or_times(first) and not _are_ids_or_times(second)):
                raise _unclear(headings)
        is_weight = len(plain) == 3 and any(map(is_numeral, third))
        if (
            has_header
            and not is_weight
            and options.weight is None
            and "weight" not in keys.values()
        ):
            raise _unclear(headings)
    return plain[:2]


def _are_ids_or_times(cells: list[str]) -> bool:
    """Tell a count of the lines, and Unix times from 1985 on."""
    if not cells or not all(map(str.isdecimal, cells)):
        return False
    values = np.array(list(map(float, cells)))
    return bool(values.min() > 5e8 or (len(values) >= 10 and (np.diff(values) == 1).all()))


def _unclear(headings: list[str]) -> ParameterError:
    return ParameterError(f"it is not clear what the columns {headings[:20]} are. ", NAME_COLUMNS)
