"""The options that say how to read a file. An option's `dest` is the parameter that it sets."""

import argparse
from collections.abc import Callable

from gpucore.cli.converters import encoding, number
from gpucore.io import FORMATS


# fmt: off
def add_reading_options(add: Callable[..., object]) -> None:
    add("--variables", choices=("rows", "columns"),
        help="where FILE has its variables; required for CSV, TSV, xlsx and Parquet")
    add("--format", choices=FORMATS,
        help="default: by the file's name or first line; a table of edges needs --format edges")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--row-names", action=argparse.BooleanOptionalAction,
        help="whether the first column holds names")
    add("--names-from", dest="row_names", metavar="COLUMN", help="the column that holds the names")
    add("--samples", action="append", metavar="PATTERN",
        help='read only these samples, such as "LFQ intensity *"; may be repeated')
    add("--ignore", action="append", metavar="PATTERN", help="leave columns out; may be repeated")
    add("--drop-rows", action="append", metavar="PATTERN", help="leave rows out; may be repeated")
    add("--separator", type=_separator, metavar="CHARACTER",
        help="between cells; tab is spelled tab (default: found from the content)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", type=encoding, help="default: UTF-8")
    add("--sheet", help="the sheet of a workbook")
    add("--layer",
        help="a layer of an h5ad file, or raw; the column of each sample's file; a Pajek relation")
    add("--feature-type", metavar="TYPE",
        help="the features of a 10x matrix to read, or all (default: Gene Expression)")
    add("--source", metavar="COLUMN", help="an edge list's first end, by heading or number")
    add("--target", metavar="COLUMN", help="its other end")
    add("--weight", metavar="COLUMN", help="its similarities, or with --max-length its lengths")
    add("--no-weight", dest="weight", action="store_const", const=False,
        help="weigh its edges by shared neighbours")
    add("--max-length", type=number(float, 0), metavar="LENGTH",
        help="an edge weighs 1 - length / LENGTH (default for DIMACS: 4000)")
# fmt: on


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
