"""Tell gaps, numerals and words apart, in a file's cells or a frame's text."""

import re

_FAILED_FORMULAS = ("#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#null!")
GAPS = ("", "na", "n/a", "nan", "null", "none", "<na>", *_FAILED_FORMULAS)
SPACERS = " '\u2019\xa0\u202f"  # they separate thousands, whatever the decimal mark
DIGITS = rf"(?:\d*|\d{{1,3}}(?:[.,{SPACERS}]\d{{3}})+)"
EXPONENT = r"(?:[eE][-+]?\d+)?"

# Digits with any separators, signs and units: no gene name or date, though maybe no valid number.
_NUMERAL = re.compile(rf"[-+−(]?[$€£]?(?=[.,]?\d){DIGITS}(?:[.,]\d*)?{EXPONENT}\s?[-%$€£)]?")


def is_gap(cell: str) -> bool:
    """Tell whether the cell stands for a missing value."""
    return cell.strip().lower() in GAPS


def is_numeral(cell: str) -> bool:
    """Tell whether the cell is meant as a number, in whatever convention."""
    return _NUMERAL.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    """Tell whether the cell is neither a gap nor a numeral."""
    return not is_gap(cell) and not is_numeral(cell)
