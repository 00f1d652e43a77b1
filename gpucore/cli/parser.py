"""The commands and their options. An option's `dest` is the parameter that it sets."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from gpucore.backends import BACKENDS
from gpucore.backends.interface import METHODS
from gpucore.cli.converters import number, path
from gpucore.cli.reading import add_reading_options
from gpucore.cli.side_files import add_side_file_options
from gpucore.data.measures import CORRELATIONS, MEASURES
from gpucore.data.preparation import NORMALIZATIONS
from gpucore.plot.names import printable
from gpucore.version import __version__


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
        (
            "modules",
            "a co-expression study: whole modules, traits, gene sets and a report",
            _modules,
        ),
        ("cluster", "CORE-clustering of a table's variables or a graph's nodes", _cluster),
        ("multiscale", "clusters at every scale, by signed modularity", _multiscale),
        ("dendrogram", "a multidendrogram, which merges tied clusters at once", _dendrogram),
        ("cast", "the cluster affinity search technique", _cast),
    ):
        usage = "%(prog)s FILE --out DIR [options]"
        command = commands.add_parser(name, help=summary, description=summary, usage=usage)
        command.add_argument("file", type=path, metavar="FILE", help="a table, graph or 10x folder")
        command.add_argument(
            "--out", type=path, required=True, metavar="DIR", help="the folder for the results"
        )
        add = command.add_argument_group("clustering").add_argument
        add_options(add)
        add("--threads", dest="n_jobs", type=number(int, 1), metavar="N", help="default: all cores")
        if name in ("modules", "cluster"):
            add_side_file_options(command.add_argument_group("the study's files").add_argument)
            _study(command.add_argument_group("the study").add_argument)
        add_reading_options(command.add_argument_group("reading FILE").add_argument)
    for name, summary in (
        ("doctor", "check the GPU, its libraries and every usable back end"),
        ("demo", "cluster the paper's simulation, and compare with the planted hubs"),
    ):
        commands.add_parser(name, help=summary, description=summary)
    for command in commands.choices.values():
        command.set_defaults(parser=command)  # messages take their flags from it
    return parser


# fmt: off
def _modules(add: Callable[..., object]) -> None:
    add("--tau", dest="min_cluster_size", type=number(int, 2), metavar="N",
        help="a module has at least N members (default: 4)")
    add("--xi", dest="min_coherence", type=number(float, 0, "auto"), metavar="LEVEL",
        help="the least coherence of a module's core; or auto (default: above noise)")
    add("--similarity", choices=CORRELATIONS, help="default: pearson")
    add("--signed", action="store_true",
        help="do not group variables that correlate negatively (default)")
    add("--unsigned", dest="signed", action="store_false", help="group those too")
    add("--cohort", dest="cohorts", metavar="COLUMN",
        help="the trait that names each sample's cohort; modules must then hold in each")
    _table(add, "auto")


def _cluster(add: Callable[..., object]) -> None:
    add("--tau", dest="min_cluster_size", type=number(int, 2, "auto", "paper"), metavar="N",
        help="clusters have N to 2N-1 members; or auto (default), or paper")
    add("--xi", dest="min_coherence", type=number(float, 0, "auto", "paper"), metavar="LEVEL",
        help="the least coherence of a cluster; or auto (default: above noise), or paper")
    add("--method", choices=METHODS, help="default: hybrid")
    add("--similarity", choices=(*MEASURES, "precomputed"),
        help="default: pearson; precomputed reads FILE as a square matrix")
    add("--signed", action="store_true", help="do not group variables that correlate negatively")
    add("--no-representatives", dest="representative", action="store_const", const=None,
        help="skip the search for representatives")
    _table(add, "none")


def _table(add: Callable[..., object], normalize: str) -> None:
    add("--normalize", choices=NORMALIZATIONS,
        help=f"correct counts for depth, or log intensities; auto decides (default: {normalize})")
    _overlap(add)
    add("--backend", choices=("auto", *BACKENDS), help="default: auto")
    _seed(add)


def _overlap(add: Callable[..., object]) -> None:
    add("--min-overlap", type=number(int, 2, "auto"), metavar="N",
        help="samples that two variables must share, where values are missing (default: auto)")


def _study(add: Callable[..., object]) -> None:
    add("--test", dest="tested", action="append", metavar="COLUMN",
        help="test only this trait; may be repeated")
    add("--adjust-for", dest="covariates", action="append", metavar="COLUMN",
        help="remove this trait, such as batch, from the data and the tests; may be repeated")
    add("--donor", dest="groups", metavar="COLUMN",
        help="the trait that names each sample's donor, who then counts once")
    add("--drop-samples", dest="dropped", action="append", metavar="NAME",
        help="leave out these samples; takes commas and *, and may be repeated")
    add("--second-cohort", dest="other", type=path, metavar="FILE",
        help="other samples, laid out like FILE, in which to test each module's preservation")
    add("--hubs", dest="n_hubs", type=number(int, 1), metavar="N",
        help="hubs to list for each module (default: 10)")
    add("--plot-by", metavar="COLUMN",
        help="the trait that orders the report's heatmaps (default: each module's strongest)")


def _multiscale(add: Callable[..., object]) -> None:
    _items(add, ["euclidean"])
    _cut(add, "solve this one resistance or resolution")
    add("--method", choices=("afg", "rb"), help="vary the resistance (default) or the resolution")
    add("--scale-range", type=number(float), nargs=2, metavar=("LOW", "HIGH"),
        help="the scales to scan (default: all for afg, 0 to 5 for rb)")
    add("--diagonal", choices=("auto", "zero", "keep"),
        help="self loops (default: a matrix keeps its own, and a table has none)")
    _seed(add)


def _dendrogram(add: Callable[..., object]) -> None:
    _items(add, ["euclidean"], "distances")
    _cut(add, "cut at this height")
    add("--linkage", choices=("complete", "single", "average"), help="default: complete")
    add("--digits", type=number(int, 0), metavar="N",
        help="distances tie when equal to N decimals (default: 12 significant digits)")


def _cast(add: Callable[..., object]) -> None:
    _items(add, list(MEASURES))
    _overlap(add)
    add("--threshold", type=number(float), metavar="LEVEL",
        help="the mean similarity that holds a cluster together (default: 0.5)")
    add("--method", choices=("affinity", "cores"), help="default: affinity")
    add("--no-polish", dest="polish", action="store_false", help="skip the final moves")
    _seed(add)


def _items(add: Callable[..., object], measures: list[str], *others: str) -> None:
    add("--items", choices=("samples", "variables"),
        help="what to cluster in a table (default: samples)")
    add("--similarity", choices=(*measures, "precomputed", *others),
        help=f"default: {measures[0]}; {' or '.join(['precomputed', *others])} reads a matrix")


def _cut(add: Callable[..., object], scale_help: str) -> None:
    add("--clusters", dest="n_clusters", type=number(int, 1), metavar="N",
        help="the number of clusters (default: the one that lasts longest)")
    add("--scale", type=number(float), help=scale_help)


def _seed(add: Callable[..., object]) -> None:
    add("--seed", dest="random_state", type=number(int, 0), metavar="N", help="default: 0")


# fmt: on
