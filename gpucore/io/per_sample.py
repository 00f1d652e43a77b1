"""Read a folder with one file of counts for each sample, as HTSeq, STAR and salmon write them."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress
from os.path import commonprefix
from pathlib import Path

import pandas as pd

from gpucore.data.inputs.annotations import listed
from gpucore.data.inputs.text import is_numeral
from gpucore.exceptions import ParameterError
from gpucore.io.columns import parse
from gpucore.io.detection import headings
from gpucore.io.detection.bounds import read_sheet, without_titles
from gpucore.io.files import plain_name, reading
from gpucore.io.matrices import matrix_contents
from gpucore.io.names import matching
from gpucore.io.tables import table_contents, table_layout
from gpucore.io.types import Contents, Options
from gpucore.runtime.messages import Message, Parameter

_SUFFIXES = (".txt", ".tsv", ".csv", ".tab", ".counts", ".count", ".results", ".sf", ".htseq")
_LEAVE_OUT = Message("If it is no sample, leave it out with ", Parameter("ignore"), ".")


def read_per_sample(folder: Path, options: Options) -> Contents:
    """Join the files by gene. A sample is named by what its file's name does not share."""
    paths, others = _sample_files(folder, options)
    first, *rest = tables = [_read_one(path, options) for path in paths]
    genes = first.data.columns
    for path, table in zip(paths[1:], rest, strict=True):
        if len(odd := genes.symmetric_difference(table.data.columns)):
            problem = f"{path.name} and {paths[0].name} differ in their genes, such as {odd[0]!r}. "
            raise ParameterError(problem, _LEAVE_OUT)
    values = pd.concat([table.data for table in tables])[genes].to_numpy().T
    samples = _sample_names([path.relative_to(folder).as_posix() for path in paths])
    kind = f"{len(paths):,} files, such as {paths[0].name}"
    chosen = Options(variables=options.variables or "rows", samples=options.samples)
    symbols = None if first.symbols is None else first.symbols.tolist()
    contents = matrix_contents(kind, values, genes.tolist(), samples, chosen, None, symbols)
    return replace(contents, set_aside=(*others, *first.set_aside, *contents.set_aside))


def _sample_files(folder: Path, options: Options) -> tuple[list[Path], list[str]]:
    """Take the tables of the commonest kind, in the folder or in a folder for each sample."""
    paths = sorted(path for level in ("*", "*/*") for path in folder.glob(level) if path.is_file())
    paths = [p for p in paths if plain_name(p).suffix in _SUFFIXES and p.name[0] != "."]
    names = [path.relative_to(folder).as_posix() for path in paths]
    paths = list(compress(paths, ~matching(names, options, "ignore", "file")))
    kinds = [p.name if p.parent != folder else plain_name(p).suffix for p in paths]
    counts = Counter(kinds)
    if max(counts.values(), default=0) < 2:
        raise ParameterError(
            "a folder must hold Cell Ranger's matrix.mtx with its features and barcodes, or a "
            "file of counts for each sample. It has no matrix, and no such files."
        )
    commonest = max(counts, key=lambda kind: (counts[kind], "gene" in kind))
    chosen = [path for path, kind in zip(paths, kinds, strict=True) if kind == commonest]
    # A sample sheet or a README beside the counts does not end as most of them do.
    endings = [re.sub(r"^[^.]*", "", path.name) for path in chosen]
    ending, count = Counter(endings).most_common(1)[0]
    if 2 * count > len(chosen):
        chosen = [path for path in chosen if path.name.endswith(ending)]
    return chosen, [name for name in names if folder / name not in chosen]


def _read_one(path: Path, options: Options) -> Contents:
    """Read the one column of counts in a sample's file."""
    with reading(path):
        whole = read_sheet(path, options, "text")
        top = without_titles(whole, None).head()[0].cells
        has_header = not all(map(is_numeral, filter(None, top[1:])))
        own = replace(options, variables="rows", header=has_header, samples=(), ignore=())
        layout = table_layout(without_titles(whole, has_header), own)
        columns = {layout.headings[column]: column for column in layout.numbers}
        found = [name for name in columns if headings.COUNTS.fullmatch(headings.key(name))]
        found = found or list(columns)
        if options.layer is not None:
            found = [name for name in columns if name == options.layer]
        if len(found) != 1:
            problem = f"its columns of numbers are {listed(columns) or 'none'}. Choose one with "
            raise ParameterError(problem, Parameter("layer"), ". ", _LEAVE_OUT)
        layout = layout._replace(numbers=[columns[found[0]]])
        return table_contents(layout, parse(layout), own, "")


def _sample_names(paths: list[str]) -> list[str]:
    """Drop the ending that all share: 'm01.htseq.txt' and 'm01/quant.sf' both give 'm01'."""
    ending = commonprefix([path[::-1] for path in paths])[::-1]  # noqa: RUF071
    match = re.search(r"(ReadsPerGene|[./_-]).*", ending)
    return [path.removesuffix(match[0] if match else "") for path in paths]
