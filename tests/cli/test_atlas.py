"""`gpucore modules` on an h5ad file that stays on disk."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.modules.test_cells import BATCH, X


@pytest.mark.parametrize("options", ["", "--adjust-for batch --drop-samples c17 --ignore g9"])
def test_a_large_file_gives_the_modules_of_a_loaded_one(run, undrawn, monkeypatch, options):
    obs = BATCH.rename(index="c{}".format).assign(age=np.arange(len(X)) % 7)
    var = pd.DataFrame(index=[f"g{k}" for k in range(X.shape[1])])
    anndata.AnnData(sparse.csr_matrix(X), obs, var).write_h5ad("cells.h5ad")
    assert run("modules cells.h5ad --out loaded", options).status == 0
    for module in ("commands", "study"):
        monkeypatch.setattr(f"gpucore.cli.{module}.MOST_CELLS", 300)
    monkeypatch.setattr("gpucore.data.inputs.tables.in_memory", pytest.fail)
    result = run("modules cells.h5ad --out backed", options)
    assert "are of 300 cells" in result.out, result.err
    for name in ("variables", "clusters", "eigengenes"):
        found, expected = (pd.read_table(f"{kind}/{name}.tsv") for kind in ("backed", "loaded"))
        pd.testing.assert_frame_equal(found, expected, atol=1e-5)
