"""Parse numbers exactly, in the conventions that people type them in."""

import math
import re
from array import array
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from gpucore.data.inputs.text import DIGITS, EXPONENT, GAPS, SPACERS, is_gap, is_word
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Parameter

USUAL_GAPS = {spelling: "nan" for gap in GAPS for spelling in (gap, gap.upper(), gap.title())}
_JOIN = "\0"
_MARKED = re.compile(rf"[-+−]?{DIGITS}([.,])\d+{EXPONENT}")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_GROUPED = {
    decimal: re.compile(rf"[-−]?[1-9]\d{{0,2}}([{other}{SPACERS}]\d{{3}})+(\{decimal}\d+)?")
    for decimal, other in ((".", ","), (",", "."))
}


def decimal_mark(rows: Iterable[tuple[int, list[str]]], usual: str) -> str:
    """Find the decimal mark from the first number that can be read in only one way.

    Where all are like 1,234 or 1.234, their mark must be the `usual` one.
    """
    doubt = None
    for line, cells in rows:
        text = "".join(cells)
        if "." not in text and "," not in text:
            continue
        for cell in [cell.strip() for cell in cells if "." in cell or "," in cell]:
            if match := _AMBIGUOUS.fullmatch(cell):
                if match[2]:  # a mark that repeats separates thousands
                    return "." if match[1] == "," else ","
                if match[1] != usual:
                    doubt = doubt or (line, cell)
            elif match := _MARKED.fullmatch(cell):
                return match[1]
    if doubt:
        line, cell = doubt
        problem = f"line {line}: {cell!r} may have decimals or thousands, and no number says which."
        raise ParameterError(problem, " Set ", Parameter("decimal"), " to '.' or ','.")
    return usual


def parse_cells(cells: list[str], decimal: str) -> tuple["array[float]", list[int]]:
    """Return the nearest float to each cell, NaN where there is none, and where non-numbers are."""
    text = _JOIN.join(cells)
    # float() would accept 1_2, and a point where the comma is the decimal mark.
    plain = text.replace("_", "?")
    if decimal == ",":
        plain = plain.replace(".", "?").replace(",", ".")
    spellings = cells if plain == text else plain.split(_JOIN)
    if len(spellings) != len(cells):
        raise ValueError("a cell holds a NUL character.")
    with suppress(ValueError):  # most rows have no gap
        return array("d", map(float, spellings)), []
    numbers = map(float, map(USUAL_GAPS.get, spellings, spellings))
    values, refused = array("d"), []
    while len(values) < len(cells):
        try:
            values.extend(numbers)  # runs at C speed, and resumes after a cell that fails
        except ValueError:
            value = _parse_unusual(cells[len(values)].strip(), decimal)
            if value is None:
                refused.append(len(values))
            values.append(math.nan if value is None else value)
    return values, refused


def _parse_unusual(cell: str, decimal: str) -> float | None:
    """Read a padded gap, a typographic minus sign or grouped thousands."""
    if is_gap(cell):
        return math.nan
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(rf"[^-−\d{decimal}]", "", cell)
    if not re.fullmatch(rf"[-−]?\d+(\{decimal}\d+)?{EXPONENT}", cell):
        return None
    return float(cell.replace("−", "-").replace(decimal, "."))


def typed(cells: list[str], decimal: str) -> Any:
    """Return annotations as numbers if all are, and else as text, in which None is a word."""
    cells = [cell.strip() for cell in cells]
    if not any(is_word(cell) or re.match(r"0\d", cell) for cell in cells):
        values, refused = parse_cells(cells, decimal)
        if not refused:
            return np.array(values)
    gaps = {cell for cell in set(cells) if is_gap(cell) and cell.lower() != "none"}
    return np.array([np.nan if cell in gaps else cell for cell in cells], object)
