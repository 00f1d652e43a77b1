"""Tell gaps, numerals and words apart, in a file's cells or a frame's text."""

import re

from gpucore.data.inputs.headings import key

_FAILED_FORMULAS = ("#n/a", "#value!", "#div/0!", "#num!", "#ref!", "#null!")
GAPS = ("", "na", "n/a", "nan", "null", "none", "<na>", *_FAILED_FORMULAS)
SPACERS = " '\u2019\xa0\u202f"  # they separate thousands, whatever the decimal mark
DIGITS = rf"(?:\d*|\d{{1,3}}(?:[.,{SPACERS}]\d{{3}})+)"
EXPONENT = r"(?:[eE][-+]?\d+)?"

# Digits with any separators, signs and units: no gene name or date, though maybe no valid number.
_NUMERAL = re.compile(rf"[-+−(]?[$€£]?(?=[.,]?\d){DIGITS}(?:[.,]\d*)?{EXPONENT}\s?[-%$€£)]?")
# What people and portals such as GDC and SRA put where a fact is not known.
_UNKNOWN = re.compile(
    r"unk(nown)?|missing|no data|n a|tbd|(un|not )(available|applicable|specified|reported|known)"
    r"|not (collected|provided|determined|evaluated|recorded|measured|assessed|done)"
)
# These are gaps among numbers, but may be levels: ND is also a normal diet.
_MAYBE_LEVELS = ("none", "nd", "n d", "nr", "nk")


def is_gap(cell: str) -> bool:
    """Tell whether the cell stands for a missing value."""
    return cell.strip().lower() in GAPS


def is_numeral(cell: str) -> bool:
    """Tell whether the cell is meant as a number, in whatever convention."""
    return _NUMERAL.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    """Tell whether the cell is neither a gap nor a numeral."""
    return not is_gap(cell) and not is_numeral(cell)


def is_placeholder(cell: str) -> bool:
    """Tell whether an annotation among numbers, such as "?" or "not done", stands for a gap."""
    words = key(cell)
    return not words or words in _MAYBE_LEVELS or _UNKNOWN.fullmatch(words) is not None


def unknown_levels(levels: list[str]) -> set[str]:
    """Pick the levels of a category that stand for gaps."""
    gaps = {level for level in levels if is_gap(level) or is_placeholder(level)}
    gaps -= {level for level in gaps if key(level) in _MAYBE_LEVELS or "+" in level}
    others = set(levels) - gaps
    if len(others) == 1 or any("+" in level for level in others):  # so a dash means "without"
        gaps -= {"-", "\u2212", "-/-"}
    return gaps
