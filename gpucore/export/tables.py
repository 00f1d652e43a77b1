"""Write tab-separated tables and GMT gene sets."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from gpucore.plot.names import printable

_FORMULA = re.compile(r'[\s"]*[=+\-@]')
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def spreadsheet_text(name: object) -> str:
    """Like `printable`, with an apostrophe before what a spreadsheet would take for a formula."""
    text = printable(name)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame without its index, with floats in full and an empty cell for a gap."""
    texts = {
        heading: column.map(spreadsheet_text, na_action="ignore")
        for heading, column in frame.items()
        if column.dtype.kind not in "biuf"
    }
    frame = frame.assign(**texts).rename(columns=spreadsheet_text)
    frame.to_csv(path, sep="\t", index=False, lineterminator="\n")


def write_gmt(sets: Iterable[tuple[str, str, Iterable[object]]], path: Path) -> None:
    """Write a line for each (name, description, members)."""
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        for name, description, members in sets:
            stream.write("\t".join(map(_gmt_cell, (name, description, *members))) + "\n")


def _gmt_cell(name: object) -> str:
    """GMT has no quoting, but a spreadsheet that meets an opening quote swallows the next cells."""
    text = spreadsheet_text(name)
    return f"'{text}" if text.startswith('"') else text
