"""Run gpucore's benchmarks. Each prints a table and writes it, as TSV and JSON, to a folder."""

import argparse
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

from gpucore import exceptions

BENCHMARKS = {
    "overview": "every usable back end, the floor and the peers, on yeast, New York and modules",
    "correlation": "default fits of wide, tall and sparse data, against plain products",
    "graphs": "labels of a US-sized road graph, and the representative of a large cluster",
    "startup": "import, first fit, second process and Ctrl-C",
    "noise": "how often the defaults find a cluster in noise",
    "modules": "CoreModules against regulons, WGCNA, planted modules and counts",
    "cells": "CoreModules on real cells against NMF, and on a million from a file of 4 GB",
    "levels": "how often the tests of traits, gene sets and weakening report what is not there",
    "study": "the command gpucore modules against reading and fitting alone, on bulk studies",
    "embeddings": "deduplicate against NumPy and faiss on real vectors, and its memory",
    "reading": "read_table against pandas, on large tables and edge lists",
    "everything": "every public function and command at two sizes, beside a plain baseline",
    "gpu": "GPU against CPU, stage by stage",
    "launches": "launches, syncs, transfers and instructions of the cuda back end, without a GPU",
    "scale_out": "one Dask worker against two",
    "paper_simulations": "the paper's three simulations",
    "paper_yeast": "the paper's yeast study",
    "paper_roads": "the paper's three road settings",
    "iris": "the published multiresolution table for Iris",
    "modularity": "the modularity optimiser against igraph and leidenalg",
    "networks": "modularity and CAST on sparse networks, and whole profiles of 10,000 items",
    "dendrogram": "the multidendrogram against SciPy",
    "cast": "CAST's recovery and growth",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:18} {text}" for name, text in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: overview")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    parser.add_argument("--out", type=Path, default=Path("results"), help="default: results")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    for name in (
        "ExcludedVariablesWarning",
        "NoClusterWarning",
        "OutlierWarning",
        "PreparationWarning",
    ):
        warnings.simplefilter("ignore", getattr(exceptions, name))
    arguments.out.mkdir(parents=True, exist_ok=True)
    names = arguments.names or ["overview"]
    if len(names) == 1:
        import_module(f"benchmarks.{names[0]}").run(arguments.out, arguments.quick)
        return
    # Each gets a process, since one process cannot use both a GPU and the simulated device.
    options = ["--out", str(arguments.out), *(["--quick"] if arguments.quick else [])]
    for name in names:
        if status := subprocess.call([sys.executable, "-m", "benchmarks", name, *options]):
            sys.exit(status)


if __name__ == "__main__":
    main()
