"""Recognise a heading or a label, however it is punctuated."""

import re


def key(heading: str) -> str:
    """Reduce a heading to words in lower case: 'adj.P.Val' and 'adj_P_val' give 'adj p val'."""
    return re.sub(r"[\W_]+", " ", heading.lower()).strip()


def any_of(*patterns: str) -> re.Pattern[str]:
    """Match any of these words in a `key`. A space in a pattern is optional."""
    return re.compile(rf"\b(?:{'|'.join(patterns).replace(' ', ' ?')})\b")
