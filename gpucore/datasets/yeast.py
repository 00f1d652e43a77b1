"""The yeast cell-cycle data of Spellman et al. (1998)."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from gpucore.data.inputs.parameters import check_flag
from gpucore.datasets.store import fetch, find_local
from gpucore.runtime.optional import optional

_WHOLE = "yeast/spellman_6178x77.tsv.gz"
_SUBSET = "yeast/spellman_1663x77_imputed.tsv.gz"
_MOST_GAPS = 15
_NEIGHBOURS = 15
_LEAST_SD = 0.4
_BLOCKS = 32


def fetch_yeast(subset: bool = False) -> pd.DataFrame:
    """Return log expression ratios, 77 samples by 6,178 genes, with NaN for gaps.

    `subset=True` gives 1,663 varying genes with their gaps filled, a stand-in for the unpublished
    1,660 of Champion et al. (2021). The data comes from the folder that `GPUCORE_DATA` names, or
    else is downloaded once, which needs the `datasets` extra.
    """
    check_flag("subset", subset)
    if path := find_local(_SUBSET if subset else _WHOLE):
        genes = pd.read_csv(path, sep="\t", index_col=0)
        return genes.T.rename_axis(columns=None)
    if subset:
        return _varying_genes(fetch_yeast())
    return _read_expression_set(fetch("yeast/spYCCES.rda"))


def _read_expression_set(path: Path) -> pd.DataFrame:
    rdata = optional("rdata", f"Reading {path.name}", "datasets")
    with warnings.catch_warnings():
        # rdata has no Python twin for Bioconductor's classes; their plain slots are enough.
        warnings.filterwarnings("ignore", "Missing constructor|Unknown encoding")
        values = rdata.read_rda(path)["spYCCES"].assayData.frame["exprs"]
    genes, samples = (values.coords[axis].to_numpy().tolist() for axis in values.dims)
    return pd.DataFrame(values.to_numpy().T, samples, genes)


def _varying_genes(whole: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps of well-measured genes from their nearest neighbours; keep those that vary."""
    kept = whole.loc[:, whole.isna().sum() <= _MOST_GAPS]
    genes = np.ascontiguousarray(kept.to_numpy().T)
    seen = ~np.isnan(genes)
    # The data has two decimals. In hundredths the products are exact, so any BLAS ranks alike.
    values, mask = np.nan_to_num(100 * genes).round(), seen.astype(np.float64)
    left, right = np.hstack([values**2, -2 * values, mask]), np.hstack([mask, values, values**2])
    filled = genes.copy()
    for block in np.array_split(np.flatnonzero(~seen.all(axis=1)), _BLOCKS):
        distances = (left[block] @ right.T) / (mask[block] @ mask.T)
        for gene, row in zip(block, distances, strict=True):
            nearest = np.argsort(row, kind="stable")
            for sample in np.flatnonzero(~seen[gene]):
                donors = nearest[seen[nearest, sample]][:_NEIGHBOURS]
                filled[gene, sample] = genes[donors, sample].mean()
    varies = filled.std(axis=1, ddof=1) >= _LEAST_SD
    return pd.DataFrame(filled[varies].round(4).T, kept.index, kept.columns[varies])
