"""The options that say how to read a file. An option's `dest` is the parameter that it sets."""

import argparse
from collections.abc import Callable

from gpucore.cli.values import number
from gpucore.io import FORMATS


# fmt: off
def add_reading_options(add: Callable[..., object]) -> None:
    add("--variables", choices=("rows", "columns"),
        help="where FILE has its variables; required for CSV, TSV, xlsx and Parquet")
    add("--format", choices=(*FORMATS, "pajek"),
        help="default: by the file's name; an edge list always needs --format edges")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--row-names", action=argparse.BooleanOptionalAction,
        help="whether the first column holds names")
    add("--names-from", dest="row_names", metavar="COLUMN", help="the column that holds the names")
    add("--ignore", action="append", metavar="COLUMN", help="leave a column out; may be repeated")
    add("--separator", type=_separator, metavar="CHARACTER",
        help="between cells; tab is spelled tab (default: found from the content)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", type=_encoding, help="default: UTF-8")
    add("--sheet", help="the sheet of a workbook")
    add("--layer", help="a layer of an h5ad file, or raw")
    add("--max-length", type=number(float, 0), metavar="LENGTH",
        help="a DIMACS arc weighs 1 - length / LENGTH (default: 4000)")
# fmt: on


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _encoding(text: str) -> str:
    try:
        " ".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return text
