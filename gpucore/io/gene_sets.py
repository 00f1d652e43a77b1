"""Read gene sets: GMT files, and tables of terms and genes."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from os.path import commonprefix
from pathlib import Path

from gpucore.data.inputs.annotations import listed
from gpucore.data.inputs.spellings import GENES, as_text, match_names
from gpucore.data.inputs.text import is_gap
from gpucore.exceptions import ParameterError
from gpucore.io.detection import headings
from gpucore.io.files import PathLike, open_text, plain_name, reading
from gpucore.io.formats import refuse_unread
from gpucore.io.sheets import span
from gpucore.io.workbooks import excel_sheet, store_of

Sets = dict[str, list[str]]
_Rows = dict[int, list[str]]  # by line
_LAYOUT = "A line of a GMT file holds a name, a description and the genes, with tabs between them."
_LIST = re.compile(r"\s*(?:[;,|]|///)\s*")
_ACCESSION = re.compile(r"[A-Z]+:\d+")


def read_gmt(path: PathLike, encoding: str = "utf-8-sig") -> Sets:
    r"""Read a GMT file, gzipped or not, as a dictionary from each set's name to its genes.

    A line holds a name, a description and the genes, with tabs between them. A file may lack the
    descriptions. Empty lines, lines that start with # and empty cells are skipped, and a gene
    counts once in a set. A name that comes again with other genes is an error.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "sets.gmt").write_text("B cells\tna\tCD79A\tMS4A1\n")
    ...     read_gmt(f"{folder}/sets.gmt")
    {'B cells': ['CD79A', 'MS4A1']}
    """
    with reading(path) as file:
        return _from_lines(_text_rows(file, encoding, "\t"), [])


def read_gene_sets(
    path: PathLike,
    genes: Iterable[object] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Sets:
    r"""Read a GMT file, or a table with a column of terms and one of genes, in either order.

    The table is text or a workbook, and a cell may list several terms or genes. `genes` are the
    names that the data uses, which tell the columns apart more surely than headings do.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("go.tsv").write_text("TP53\tGO:0006915;GO:0006281\nBAX\tGO:0006915\n")
    >>> read_gene_sets("go.tsv", ["BAX", "TP53"])
    {'GO:0006915': ['TP53', 'BAX'], 'GO:0006281': ['TP53']}
    """
    known = as_text(genes)
    with reading(path) as file:
        if store_of(file) == "xlsx":
            rows = _filled((row.line, row.cells) for row in excel_sheet(file, sheet).rows())
        else:
            rows = _text_rows(file, encoding, None)
        table = [cells for cells in rows.values() if len(cells) > 1]
        is_gmt = plain_name(file).suffix == ".gmt"
        if table and (max(map(len, table)) == 2 or (not is_gmt and _is_table(table))):
            return _from_table(table, known)
        # Sets of a regulator's targets are named after genes too, but have descriptions.
        is_plain = not is_gmt and not _has_descriptions(table, known)
        if is_plain and _are_mostly([cells[0] for cells in table], known):
            raise ParameterError(f"its lines start with genes. Transpose it. {_LAYOUT}")
        return _from_lines(rows, known)


def _text_rows(path: Path, encoding: str | None, separator: str | None) -> _Rows:
    refuse_unread(path)
    with open_text(path, encoding) as stream:
        lines = stream.read().removeprefix("\ufeff").split("\n")
    if separator is None:
        # Lists within a cell have other separators, so take the one that ends most first cells.
        unquoted = (re.sub(r'"[^"]*"', "", line) for line in lines[:200])
        marks = (re.search("\t", line) or re.search("[,;]", line) for line in unquoted)
        counts = Counter(mark[0] for mark in marks if mark)
        separator = max(counts, key=counts.__getitem__, default=" ")
    return _filled((number, _cells(line, separator)) for number, line in enumerate(lines, 1))


def _cells(line: str, separator: str) -> list[str]:
    """Undo a spreadsheet's quoting. GMT has none of its own, so a lone quote is text."""
    try:
        return next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=True), [])
    except csv.Error:
        return line.split(separator)


def _filled(rows: Iterable[tuple[int, list[str]]]) -> _Rows:
    """Leave out comments, empty rows, and the empty cells that end a row."""
    cut = ((number, [cell.strip() for cell in cells[: span(cells)]]) for number, cells in rows)
    return {number: cells for number, cells in cut if cells and not cells[0].startswith("#")}


def _from_lines(rows: _Rows, known: list[str]) -> Sets:
    """Read a line for each set."""
    lines = [cells for cells in rows.values() if len(cells) > 1]
    if len(lines) > 2 and len(lines[1]) > 2 and {cell.lower() for cell in lines[1]} == {"na"}:
        raise ParameterError("this is a GMX file, with a column for each set. Transpose it to GMT.")
    if rows and not lines:
        raise ParameterError(f"line {next(iter(rows))} has no tab. {_LAYOUT}")
    start, sets = 2 if _has_descriptions(lines, known) else 1, Sets()
    for number, (name, *cells) in rows.items():
        if not name:
            raise ParameterError(f"line {number} has no name. {_LAYOUT}")
        if not cells and len(_LIST.split(name)) > 3:  # a title has fewer commas
            raise ParameterError(f"line {number} has no tab. {_LAYOUT}")
        genes = list(dict.fromkeys(filter(None, cells[start - 1 :])))
        if cells and set(sets.setdefault(name, genes)) != set(genes):
            raise ParameterError(f"line {number} names {name!r} again, with other genes.")
    if not any(sets.values()):
        raise ParameterError(f"no line lists a gene. {_LAYOUT}")
    return sets


def _has_descriptions(lines: list[list[str]], known: list[str]) -> bool:
    """Tell whether the cells after the names are unlike the genes that follow them."""
    seconds = [cells[1] for cells in lines if cells[1].lower() != cells[0].lower()]
    genes = set(chain.from_iterable(cells[2:] for cells in lines[:1000]))
    if 2 * len(seconds) <= len(lines) or 2 * sum(map(_is_name, seconds)) <= len(seconds):
        return True
    if _are_mostly(seconds, [*genes, *known]):
        return False
    # Ids such as M5890 or WP254 share a start that the genes lack, and words differ in shape.
    start, shapes = commonprefix(seconds), set(map(_shape, genes))  # noqa: RUF071
    is_start_shared = 2 * sum(gene.startswith(start) for gene in genes) > len(genes)
    return not (is_start_shared and 2 * sum(_shape(c) in shapes for c in seconds) > len(seconds))


def _are_mostly(cells: list[str], genes: list[str]) -> bool:
    return bool(2 * (match_names(cells, genes, GENES).positions >= 0).sum() > len(cells))


def _is_name(cell: str) -> bool:
    return not is_gap(cell) and not re.search(r"\s|://", cell)


def _shape(name: str) -> str:
    """Reduce 'Abc12' to 'Aa9'."""
    return re.sub(r"\d+", "9", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", name)))


def _is_table(rows: list[list[str]]) -> bool:
    """Unlike the lines of GMT, a table's rows fit below its header, and repeat or list things."""
    if max(map(len, rows)) > max(map(len, rows[:2])):
        return False
    firsts = [cells[0] for cells in rows]
    has_lists = any(_LIST.search(cells[-1]) for cells in rows)
    return has_lists or len(set(firsts)) < len(firsts) or _is_header(rows)


def _is_header(rows: list[list[str]]) -> bool:
    return any(headings.GENES.fullmatch(headings.key(cell)) for cell in rows[0])


def _from_table(rows: list[list[str]], known: list[str]) -> Sets:
    """Read a row for each pair of a term and a gene, or for each list of those."""
    width = max(map(len, rows))
    names = (rows[0] + [""] * width)[:width] if _is_header(rows) else [""] * width
    padded = [cells + [""] * (width - len(cells)) for cells in rows[any(names) :]]
    columns = {c: cells for c, cells in enumerate(zip(*padded, strict=True)) if any(cells)}
    if len(columns) < 2:
        raise ParameterError("a table of gene sets needs a column of terms and one of genes.")
    gene = _gene_column(columns, names, known)
    terms = [column for column in columns if column != gene]
    for words in headings.TERMS:
        headed = [column for column in terms if words.fullmatch(headings.key(names[column]))]
        terms = headed[:1] or terms
    if len(terms) > 1:
        raise ParameterError(
            f"it is not clear which of the columns {listed(rows[0])} names the sets. Head that "
            "one 'term', or keep only it and the genes."
        )
    sets: dict[str, dict[str, None]] = {}
    whole = set(known)  # such as 'citric acid'
    for term_cell, gene_cell in zip(columns[terms[0]], columns[gene], strict=True):
        members = dict.fromkeys([gene_cell] if gene_cell in whole else _genes(gene_cell))
        for term in _terms(term_cell):
            sets.setdefault(term, {}).update(members)
    return {term: list(members) for term, members in sets.items() if members}


def _gene_column(columns: dict[int, tuple[str, ...]], names: list[str], known: list[str]) -> int:
    """Take the column that holds the data's genes, or is headed so, or has the most names."""
    distinct = {column: list(dict.fromkeys(cells)) for column, cells in columns.items()}
    items = {c: list(dict.fromkeys(_genes(" ".join(cells)))) for c, cells in distinct.items()}
    shared = {
        column: len(set(match_names(known, genes + distinct[column], GENES).positions) - {-1})
        for column, genes in items.items()
    }
    if any(shared.values()):
        return max(shared, key=shared.__getitem__)
    headed = [column for column in items if headings.GENES.fullmatch(headings.key(names[column]))]
    plain = [column for column in items if not any(map(_ACCESSION.fullmatch, items[column][:9]))]
    return max(headed or plain or items, key=lambda column: len(items[column]))


def _genes(cell: str) -> list[str]:
    return [gene for gene in re.split(r"[;,|/\s]+", cell) if not is_gap(gene)]


def _terms(cell: str) -> list[str]:
    """Split a list of terms, but not a name such as 'transcription, DNA-templated'."""
    parts = _LIST.split(cell)
    if not all(re.fullmatch(r"\S*\d", part) for part in parts if part):  # as ids end
        parts = re.split(r"[;|]|///", cell)
    return [part.strip() for part in parts if not is_gap(part) and part.strip(" -")]
