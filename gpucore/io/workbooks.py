"""Present Excel and Parquet files as delimited text, whose lines are their rows."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from gpucore.exceptions import ParameterError
from gpucore.io.files import check_size, parsing
from gpucore.io.sheets import Sheet, span, text_sheet
from gpucore.io.types import Options
from gpucore.runtime.messages import Parameter
from gpucore.runtime.optional import optional

STORES = {".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "parquet", ".pq": "parquet"}


def any_sheet(path: Path, options: Options) -> Sheet:
    """Read a workbook, Parquet or text, as the file's name says."""
    store = STORES.get(path.suffix.lower(), "text")
    return {"xlsx": excel_sheet, "parquet": _parquet_sheet, "text": text_sheet}[store](
        path, options
    )


def excel_sheet(path: Path, options: Options) -> Sheet:
    """Read the named sheet of a workbook, or its only sheet that is more than a column of notes."""
    optional("openpyxl", "Reading an Excel workbook", "io")
    with parsing("an xlsx workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), "workbook", 3)
        rows = list(_excel_rows(path, options.sheet, saved_results=False))
        if any(cell.startswith("=") for cells in rows for cell in cells):
            # A formula with no saved result keeps its text, so that it is not mistaken for a gap.
            for cells, results in zip(rows, _excel_rows(path, options.sheet, True), strict=True):
                cells[:] = [new or old for old, new in zip(cells, results, strict=True)]
    width = max(map(span, rows), default=0)
    check_size(width * sum(map(any, rows)), "workbook", 10)
    writer = csv.writer(stream := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows((cells + [""] * width)[:width] if any(cells) else [] for cells in rows)
    text = stream.getvalue().encode()
    return Sheet(text, "\t", 0, len(text))


def parquet_table(path: Path) -> Any:
    """Load a Parquet file as an Arrow table."""
    import pyarrow.parquet as pq

    with parsing("a Parquet file"), pq.ParquetFile(path) as file:
        about = file.metadata
        groups = (about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        check_size(max(8 * about.num_rows * about.num_columns, sum(groups)), "Parquet values", 3)
        return file.read()


def _parquet_sheet(path: Path, options: Options) -> Sheet:
    from pyarrow import csv

    table, stream = parquet_table(path), io.BytesIO()
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    with parsing("a flat table"):
        csv.write_csv(table.rename_columns(names), stream, csv.WriteOptions(delimiter="\t"))
    return Sheet(stream.getvalue(), "\t", 0, stream.tell())


def _excel_rows(path: Path, name: str | None, saved_results: bool) -> Iterator[list[str]]:
    import openpyxl

    with (
        open(path, "rb") as stream,
        closing(openpyxl.load_workbook(stream, read_only=True, data_only=saved_results)) as book,
    ):
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # some programs record a wrong size
        tables = [title for title, sheet in sheets.items() if _is_table(sheet.values)]
        if name is None and len(tables) <= 1:
            name = (tables or list(sheets))[0]
        if name not in sheets:
            raise ParameterError("set ", Parameter("sheet"), f" to one of {tables}; got {name!r}.")
        for values in sheets[name].values:
            yield list(map(_as_text, values))


def _is_table(rows: Iterable[tuple[Any, ...]]) -> bool:
    return any(len(row) - row.count(None) > 1 for row in rows)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    # str of a float reads back exactly.
    return "" if value is None else " ".join(str(value).splitlines())
