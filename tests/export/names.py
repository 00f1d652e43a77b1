"""Names that have broken other programs' output, and data that carries them."""

import numpy as np
import pandas as pd

ORDINARY = [
    "0001",
    "SEPT2",
    "NA",
    "-1",
    "-2.5e3",
    "HLA-DRB1",
    "5'UTR",
    '3" disk',
    "β 基因",
    "a,b;c",
]
MARKUP = ["<script>alert(1)</script>", "<img src=x onerror=alert(1)>", "&amp;]]>", "{{7*7}}"]
MATH = ["$x$", r"$\broken{$"]
# What each becomes in a table.
FORMULAS = {name: f"'{name}" for name in ("=1+1", "+A1", "-2+3", "@SUM(A1)", '"=1+1"')}
CONTROLS = {"a\tb": r"a\tb", "a\n=1": r"a\n=1", "\x1b[2J": r"\x1b[2J", "x\ufffe": r"x\ufffe"}
NAMES = [*ORDINARY, *MARKUP, *MATH, *FORMULAS, *CONTROLS]


def named_pairs(names=NAMES, n_samples=30):
    """Pair each name with a near copy after it, so that it represents a cluster of two."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_samples, len(names))).repeat(2, axis=1)
    values += 0.05 * rng.normal(size=values.shape)
    columns = [label for index, name in enumerate(names) for label in (name, f"copy{index}")]
    samples = [f"{names[index % len(names)]} {index}" for index in range(n_samples)]
    return pd.DataFrame(values, samples, columns)


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def snapshot(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
