"""The commands and their options. An option's `dest` is the parameter that it sets."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gpucore import __version__
from gpucore.backends import BACKENDS
from gpucore.backends.interface import METHODS, SIMILARITIES
from gpucore.io import FORMATS
from gpucore.plot.names import printable


class _Parser(argparse.ArgumentParser):
    """Leaves out the options not given, so that the library's defaults are the only ones."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpucore: error: {printable(message)}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = _Parser(
        prog="gpucore",
        description="Find tight groups of variables, and one representative for each.",
    )
    parser.add_argument("--version", action="version", version=f"gpucore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_options in (
        ("cluster", "CORE-clustering of a table's variables or a graph's nodes", _cluster),
        ("multiscale", "clusters at every scale, by signed modularity", _multiscale),
        ("dendrogram", "a multidendrogram, which merges tied clusters at once", _dendrogram),
        ("cast", "the cluster affinity search technique", _cast),
    ):
        usage = "%(prog)s FILE --out DIR [options]"
        command = commands.add_parser(name, help=summary, description=summary, usage=usage)
        command.add_argument(
            "file", type=_path, metavar="FILE", help="a table, graph or 10x folder"
        )
        command.add_argument(
            "--out", type=_path, required=True, metavar="DIR", help="the folder for the results"
        )
        add = command.add_argument_group("clustering").add_argument
        add_options(add)
        add(
            "--threads", dest="n_jobs", type=_number(int, 1), metavar="N", help="default: all cores"
        )
        _reading(command.add_argument_group("reading FILE").add_argument)
    for name, summary in (
        ("doctor", "check the GPU, its libraries and every usable back end"),
        ("demo", "cluster the paper's simulation, and compare with the planted hubs"),
    ):
        commands.add_parser(name, help=summary, description=summary)
    return parser


# fmt: off
def _cluster(add: Callable[..., object]) -> None:
    add("--tau", dest="min_cluster_size", type=_number(int, 2, "auto", "paper"), metavar="N",
        help="clusters have N to 2N-1 members; or auto (default), or paper")
    add("--xi", dest="min_coherence", type=_number(float, 0, "auto", "paper"), metavar="LEVEL",
        help="the least coherence of a cluster; or auto (default: above noise), or paper")
    add("--method", choices=METHODS, help="default: hybrid")
    add("--similarity", choices=(*SIMILARITIES, "precomputed"),
        help="default: pearson; precomputed reads FILE as a square matrix")
    add("--signed", action="store_true", help="do not group variables that correlate negatively")
    add("--min-overlap", type=_number(int, 2, "auto"), metavar="N",
        help="samples that two variables must share (default: half of them, at most 30)")
    add("--no-representatives", dest="representative", action="store_const", const=None,
        help="skip the search for representatives")
    add("--backend", choices=("auto", *BACKENDS), help="default: auto")
    _seed(add)


def _multiscale(add: Callable[..., object]) -> None:
    _items(add, "euclidean")
    _cut(add, "solve this one resistance or resolution")
    add("--method", choices=("afg", "rb"), help="vary the resistance (default) or the resolution")
    add("--scale-range", type=_number(float), nargs=2, metavar=("LOW", "HIGH"),
        help="the scales to scan (default: all for afg, 0 to 5 for rb)")
    add("--diagonal", choices=("auto", "zero", "keep"),
        help="self loops (default: a matrix keeps its own, and a table has none)")
    _seed(add)


def _dendrogram(add: Callable[..., object]) -> None:
    _items(add, "euclidean", "distances")
    _cut(add, "cut at this height")
    add("--linkage", choices=("complete", "single", "average"), help="default: complete")
    add("--digits", type=_number(int, 0), metavar="N",
        help="distances tie when equal to N decimals (default: 12 significant digits)")


def _cast(add: Callable[..., object]) -> None:
    _items(add, "pearson")
    add("--threshold", type=_number(float), metavar="LEVEL",
        help="the mean similarity that holds a cluster together (default: 0.5)")
    add("--method", choices=("affinity", "cores"), help="default: affinity")
    add("--no-polish", dest="polish", action="store_false", help="skip the final moves")
    _seed(add)


def _items(add: Callable[..., object], default: str, *others: str) -> None:
    add("--items", choices=("samples", "variables"),
        help="what to cluster in a table (default: samples)")
    add("--similarity", choices=(default, "precomputed", *others),
        help=f"default: {default}; otherwise FILE is a square matrix")


def _cut(add: Callable[..., object], scale_help: str) -> None:
    add("--clusters", dest="n_clusters", type=_number(int, 1), metavar="N",
        help="the number of clusters (default: the one that lasts longest)")
    add("--scale", type=_number(float), help=scale_help)


def _seed(add: Callable[..., object]) -> None:
    add("--seed", dest="random_state", type=_number(int, 0), metavar="N", help="default: 0")


def _reading(add: Callable[..., object]) -> None:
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
    add("--max-length", type=_number(float, 0), metavar="LENGTH",
        help="a DIMACS arc weighs 1 - length / LENGTH (default: 4000)")
# fmt: on


def _number(kind: type, minimum: float = -math.inf, *words: str) -> Callable[[str], Any]:
    """Return a converter that takes a finite `kind` of at least `minimum`, or one of `words`."""
    wanted = "a whole number" if kind is int else "a number"
    wanted += f" >= {minimum}" * (minimum > -math.inf) + "".join(f" or {word}" for word in words)

    def convert(text: str) -> Any:
        if text in words:
            return text
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not (minimum <= value and abs(value) < math.inf):
            raise argparse.ArgumentTypeError(f"expected {wanted}, got {text!r}")
        return value

    return convert


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which would otherwise mean the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _encoding(text: str) -> str:
    try:
        " ".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return text
