"""The whole of `gpucore modules` against reading and fitting alone, each in a fresh process."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import measure, report, verify
from gpucore.datasets.store import find_local

MOST_TIMES, ANY_SECONDS = 3, 5  # the command may take this many times as long, or this long
_HUMAN = {"--gene-sets": "studies/hallmark.gmt", "--gene-names": "studies/human_symbols.tsv.gz"}
# Under GPUCORE_DATA: the table, where its genes are, its traits, and its other side files.
STUDIES = {
    "female liver": (
        "matrices/FemaleLiver_datExpr.tsv.gz",
        "columns",
        "matrices/FemaleLiver_datTraits.tsv.gz",
        {},
    ),
    "airway": ("studies/airway_counts.csv.gz", "rows", "studies/airway_samples.csv", _HUMAN),
    "cerebellum": (
        "studies/cerebellum_counts.csv.gz",
        "rows",
        "studies/cerebellum_samples.csv",
        {"--gene-sets": "studies/hallmark.gmt"},
    ),
    "macrophages": (
        "studies/macrophage_counts.tsv.gz",
        "rows",
        "studies/macrophage_samples.tsv",
        _HUMAN,
    ),
    "Pickrell": ("studies/pickrell_counts.tsv.gz", "rows", "studies/pickrell_samples.tsv", _HUMAN),
}
_FIT = """
import sys, gpucore
X = gpucore.read_table(sys.argv[1], variables=sys.argv[2])
print(gpucore.CoreModules().fit(X).n_clusters_)
"""


def run(out: Path, quick: bool) -> None:
    rows = []
    for name, (table, variables, traits, side_files) in STUDIES.items():
        if (path := find_local(table)) is None:
            print(f"Skipped: GPUCORE_DATA lacks {table}")
            continue
        trials = partial(measure, trials=1 if quick else 2, warm=False)
        fit = trials(partial(_python, "-c", _FIT, path, variables))
        with tempfile.TemporaryDirectory() as folder:
            options = ["--variables", variables, "--out", folder, "--traits", find_local(traits)]
            for option, file in side_files.items():
                options += [option, find_local(file)]
            command = trials(partial(_python, "-m", "gpucore", "modules", path, *options))
            page = Path(folder, "report.html").stat().st_size
        verify(f" in {int(fit.result):,} module" in command.result, "both find the same modules")
        rows.append(
            {
                "study": name,
                "read_and_fit": fit.best,
                "command": command.best,
                "ratio": command.best / fit.best,
                "in_budget": command.best <= max(MOST_TIMES * fit.best, ANY_SECONDS),
                "report_mb": page / 1e6,
            }
        )
        if quick:
            break
    report("study", rows, out)


def _python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
