"""Spell users' names so that they stay text wherever they are written."""

import re

# Control characters, line breaks, overrides of the writing direction, and what XML or UTF-8 bars.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_FORMULA = re.compile(r'[\s"]*[=+\-@]')
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def printable(name: object) -> str:
    """Return the name on one line, with a backslash escape for each control character."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(name))


def spreadsheet_text(name: object) -> str:
    """Like `printable`, with an apostrophe before what a spreadsheet would take for a formula."""
    text = printable(name)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
