"""Read gene sets."""

import csv
from itertools import chain

from gpucore.exceptions import ParameterError
from gpucore.io.files import PathLike, open_text, reading

_LAYOUT = "A line of a GMT file holds a name, a description and the genes, with tabs between them."


def read_gmt(path: PathLike, encoding: str = "utf-8-sig") -> dict[str, list[str]]:
    r"""Read a GMT file, gzipped or not, as a dictionary from each set's name to its genes.

    A line holds a name, a description and the genes, with tabs between them. Empty lines, lines
    that start with # and empty cells are skipped, and a gene counts once in a set. A name that
    comes again with other genes is an error.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "sets.gmt").write_text("B cells\tna\tCD79A\tMS4A1\n")
    ...     read_gmt(f"{folder}/sets.gmt")
    {'B cells': ['CD79A', 'MS4A1']}
    """
    sets: dict[str, list[str]] = {}
    with reading(path) as file, open_text(file, encoding) as stream:
        for number, line in enumerate(stream, 1):
            cells = [cell.strip() for cell in _cells(line)]
            if not any(cells) or cells[0].startswith("#"):
                continue
            if len(cells) < 2 or not cells[0]:
                lack = "no tab" if cells[0] else "no name"
                raise ParameterError(f"line {number} has {lack}. {_LAYOUT}")
            genes = list(dict.fromkeys(filter(None, cells[2:])))
            if set(sets.setdefault(cells[0], genes)) != set(genes):
                raise ParameterError(f"line {number} names {cells[0]!r} again, with other genes.")
        if not any(chain(*sets.values())):
            raise ParameterError(f"no line lists a gene. {_LAYOUT}")
    return sets


def _cells(line: str) -> list[str]:
    """Undo a spreadsheet's quoting. GMT has none of its own, so a lone quote is text."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True))
    except csv.Error:
        return line.split("\t")
