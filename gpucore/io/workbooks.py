"""Open Excel workbooks, as delimited text whose lines are their rows, and Parquet files."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpucore.exceptions import ParameterError
from gpucore.io.files import check_size, parsing
from gpucore.io.sheets import SAMPLE_CELLS, SAMPLE_ROWS, Row, Sheet, span
from gpucore.runtime.messages import Parameter
from gpucore.runtime.optional import optional

STORES = {".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "parquet", ".pq": "parquet"}


def store_of(path: Path) -> str:
    """Tell by its name whether a file is "xlsx", "parquet" or "text"."""
    return STORES.get(path.suffix.lower(), "text")


class ParquetRows(NamedTuple):
    """A Parquet table, which shows its cells as a `Sheet` does."""

    frame: pd.DataFrame

    def head(self, step: int = 1) -> list[Row]:
        top = self.frame[::step][: min(SAMPLE_ROWS, 4 + SAMPLE_CELLS // self.frame.shape[1])]
        cells = top.to_numpy(object, na_value="")
        return [Row(k + 1, list(map(str, row)), k, k + 1) for k, row in enumerate(cells)]

    def sample(self) -> list[Row]:
        return self.head(1 + len(self.frame) // SAMPLE_ROWS)

    def count_lines(self) -> int:
        return len(self.frame)

    def texts(self, column: int) -> Any:
        """Return a column as Arrow strings, of which a gap is empty."""
        import pyarrow as pa

        cells = self.frame.iloc[:, column]
        if cells.dtype.kind not in "iu":  # Arrow spells only those as pandas does, and is faster
            cells = cells.astype(str).where(cells.notna(), "")
        return pa.table({"cells": cells})["cells"].cast(pa.string()).fill_null("")


def excel_sheet(path: Path, name: str | None) -> Sheet:
    """Read the named sheet of a workbook, or its only sheet that is more than a column of notes."""
    rows = _excel_rows(path, name, saved_results=False)
    if any(cell.startswith("=") for cells in rows for cell in cells):
        # A formula with no saved result keeps its text, so that it is not mistaken for a gap.
        for cells, results in zip(rows, _excel_rows(path, name, saved_results=True), strict=True):
            cells[:] = [new or old for old, new in zip(cells, results, strict=True)]
    width = max(map(span, rows), default=0)
    check_size(width * sum(map(any, rows)), "workbook", 10)
    writer = csv.writer(stream := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows((cells + [""] * width)[:width] if any(cells) else [] for cells in rows)
    text = stream.getvalue().encode()
    return Sheet(text, "\t", 0, len(text))


def table_sheets(path: Path) -> list[str]:
    """List the sheets of a workbook that are more than a column of notes."""
    with _workbook(path, saved_results=False) as sheets:
        return _tables(sheets)


def read_parquet(path: Path) -> ParquetRows:
    """Load a Parquet file. A stored pandas index becomes its first column."""
    import pyarrow.parquet as pq

    with parsing("a Parquet file"), pq.ParquetFile(path) as file:
        about = file.metadata
        groups = (about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        check_size(max(8 * about.num_rows * about.num_columns, sum(groups)), "Parquet values", 3)
        frame = file.read().to_pandas()
    if frame.empty:
        raise ParameterError("the table is empty.")
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return ParquetRows(frame.set_axis(list(map(str, frame.columns)), axis=1))


@contextmanager
def _workbook(path: Path, saved_results: bool) -> Iterator[dict[str, Any]]:
    openpyxl = optional("openpyxl", "Reading an Excel workbook", "io")
    with parsing("an xlsx workbook"), warnings.catch_warnings(), open(path, "rb") as stream:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), "workbook", 3)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=saved_results)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
            yield {sheet.title: sheet for sheet in book.worksheets}


def _excel_rows(path: Path, name: str | None, saved_results: bool) -> list[list[str]]:
    with _workbook(path, saved_results) as sheets:
        tables = _tables(sheets)
        if name is None and len(tables) <= 1:
            name = (tables or list(sheets))[0]
        if name not in sheets:
            raise ParameterError("set ", Parameter("sheet"), f" to one of {tables}; got {name!r}.")
        return [list(map(_as_text, values)) for values in sheets[name].values]


def _tables(sheets: dict[str, Any]) -> list[str]:
    widths = {name: (len(r) - r.count(None) for r in sheets[name].values) for name in sheets}
    return [name for name in sheets if any(width > 1 for width in widths[name])]


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    # str of a float reads back exactly.
    return "" if value is None else " ".join(str(value).splitlines())
