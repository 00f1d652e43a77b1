"""Spell users' names, and counts, so that they can be shown in any picture, file or terminal."""

import re

# Control characters, line breaks, overrides of the writing direction, and what XML or UTF-8 bars.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(name: object) -> str:
    """Return the name on one line, with a backslash escape for each control character."""
    text = str(name)
    if text.isprintable():  # nearly every name, at a fraction of the pattern's time
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """Write "1 family" or "1,200 families"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {'families' if noun == 'family' else f'{noun}s'}"
