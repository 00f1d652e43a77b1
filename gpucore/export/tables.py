"""Write tab-separated tables and GMT gene sets."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from gpucore.plot.names import printable
from gpucore.values.clustering import Clustering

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


def with_symbols(table: pd.DataFrame, symbols: pd.Index | None, nodes: Any) -> pd.DataFrame:
    """Add the symbol of the variable that each row stands for, if there are symbols."""
    if symbols is None or nodes is None:
        return table
    return table.assign(symbol=symbols.to_numpy()[nodes])


def write_clusters(clustering: Clustering, symbols: pd.Index | None, stem: Path, noun: str) -> None:
    """Write the summary as `stem`.tsv, and a gene set for each cluster as `stem`.gmt."""
    summary = clustering.summary()
    table = summary.drop(columns=["members", noun], errors="ignore").rename_axis(noun).reset_index()
    write_table(with_symbols(table, symbols, clustering.representatives), stem.with_suffix(".tsv"))
    with stem.with_suffix(".gmt").open("w", encoding="utf-8", newline="\n") as stream:
        for cluster in summary.itertuples():
            name = getattr(cluster, "representative", None)
            description = "na" if pd.isna(name) else f"representative {name}"
            cells = f"{noun}_{cluster.Index}", description, *cluster.members
            stream.write("\t".join(map(_gmt_cell, cells)) + "\n")


def _gmt_cell(name: object) -> str:
    """GMT has no quoting, but a spreadsheet that meets an opening quote swallows the next cells."""
    text = spreadsheet_text(name)
    return f"'{text}" if text.startswith('"') else text
