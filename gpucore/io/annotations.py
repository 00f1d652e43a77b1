"""Read tables of text and numbers about samples or genes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd

from gpucore.exceptions import ParameterError
from gpucore.io.cells import typed
from gpucore.io.columns import stripped
from gpucore.io.detection.bounds import find_decimal, outline, read_sheet, without_titles
from gpucore.io.files import PathLike, check_decoded, reading
from gpucore.io.formats import check_options, format_of, read
from gpucore.io.names import check_column, distinct
from gpucore.io.sheets import Sheet, fitted, is_comment
from gpucore.io.types import Options
from gpucore.io.workbooks import read_parquet, store_of

_OPTIONS = {"header", "row_names", "separator", "decimal", "encoding", "sheet"}


def read_annotations(path: PathLike, names: Iterable[object] = (), **options: Any) -> pd.DataFrame:
    r"""Read a table of traits or gene names, indexed by the column that holds most of `names`.

    The file is text, a workbook or Parquet, with a row or a column for each name. If its first row
    already is about one of `names`, it has no header. A column of numbers becomes floats, all else
    stays text, and gaps are NaN. A GEO series matrix, a GCT file or an h5ad file gives its own
    annotations of samples.

    The options are `header`, `row_names`, `separator`, `decimal`, `encoding` and `sheet`, as in
    `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("mice.csv").write_text("sex;mouse;weight\nF;m1;20,5\nM;m2;24\n")
    >>> read_annotations("mice.csv", ["m1", "m2"])["weight"].to_dict()
    {'m1': 20.5, 'm2': 24.0}
    """
    settings, wanted = Options(**options), {str(name).strip().lower() for name in names}
    with reading(path) as file:
        if format_of(file) not in ("geo", "gct", "h5ad"):
            check_options(settings, _OPTIONS, "a table of annotations")
            if store_of(file) == "parquet":
                rows = read_parquet(file)
                columns = [stripped(rows.texts(c)) for c in range(rows.frame.shape[1])]
                table = [list(cells) for cells in zip(*columns, strict=True)]
                return _frame(list(rows.frame), table, ".", wanted, settings)
            return _frame(*_cells(read_sheet(file, settings), wanted, settings), wanted, settings)
    annotations = read(path, **options).annotations
    if annotations is None:
        raise ParameterError(f"{path}: it says nothing about its samples.")
    return annotations


def _count(wanted: set[str], cells: Iterable[str]) -> int:
    return len(wanted.intersection(cell.strip().lower() for cell in cells))


def _cells(whole: Sheet, wanted: set[str], options: Options) -> tuple[list[str], Any, str]:
    count = partial(_count, wanted)
    sheet = without_titles(whole, options.header)
    above = [row for row in whole._replace(stop=sheet.start).head() if len(row.cells) > 1]
    if about_names := [row for row in above if count(row.cells) and not is_comment(row.cells)]:
        sheet = whole.at(about_names[0].start)  # a row with few entries is no title
    top, *rest = sheet.head()
    n_named = count(top.cells)
    is_across = n_named > max(1, count(cell for row in rest for cell in row.cells))
    has_header = (is_across or not n_named) if options.header is None else options.header
    layout = outline(sheet, has_header)
    headings, width, body = layout.headings, len(layout.headings), layout.body
    decimal = find_decimal(layout, range(width), options.decimal)
    # People leave off the empty cells that end a row.
    padded = (
        row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in body.rows()
    )
    table = [[cell.strip() for cell in fitted(row, width)] for row in padded]
    check_decoded((cell for cells in (headings, *table) for cell in cells), options.encoding)
    if is_across:
        headings, *table = map(list, zip(headings, *table, strict=True))
    return headings, table, decimal


def _frame(
    headings: list[str], table: Any, decimal: str, wanted: set[str], options: Options
) -> pd.DataFrame:
    count, columns = partial(_count, wanted), list(zip(*table, strict=True))
    used = [column for column, cells in enumerate(columns) if any(cells)]
    if not used:
        raise ParameterError("there are no rows of values below the header.")
    key = max(used, key=lambda column: count(columns[column]))
    if isinstance(options.row_names, str):
        key = check_column(headings, "row_names", options.row_names)
    # Rows of units or types have no name, and a repeat of a whole row says nothing new.
    unique = dict.fromkeys(map(tuple, table))
    kept = [
        cells
        for cells in unique
        if cells[key] and (count(cells[key:][:1]) or not is_comment([cells[0]]))
    ]
    others = [column for column in used if column != key and headings[column]]
    values = [typed([cells[column] for cells in kept], decimal) for column in others]
    index = pd.Index([cells[key] for cells in kept], name=headings[key] or None)
    return pd.DataFrame(
        dict(zip(distinct(headings[c] for c in others), values, strict=True)), index
    )
