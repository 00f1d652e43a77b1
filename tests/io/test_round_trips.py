"""Random tables and edge lists, written by pandas in each dialect, read back equal."""

import csv

import numpy as np
import pandas as pd
import pytest

from gpucore.io import read_table

DIALECTS = [
    {"sep": ","},
    {"sep": ",", "quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\r\n"},
    {"sep": ",", "quoting": csv.QUOTE_ALL, "encoding": "utf-8-sig"},
    {"sep": "\t", "na_rep": "NA"},
    {"sep": "\t", "decimal": ","},
    {"sep": ";", "decimal": ","},
    {"sep": "|"},
    {"sep": " ", "na_rep": "NaN"},
]
ODD_ENDINGS = ["", "", "", "-1", " x", ";y", ",z", "|w", '"q', "é", "#", "'"]


def names(rng, stem, count):
    return [f"{stem}{k}{rng.choice(ODD_ENDINGS)}" for k in range(count)]


@pytest.fixture(params=[1 << 22, 64], ids=["whole", "in blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr("gpucore.io.columns._BLOCK", request.param)
    monkeypatch.setattr("gpucore.io.columns._WIDEST", 4000 * (request.param > 64))


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_tables(tmp_path, dialect, blocks):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        n, p = rng.integers(4, 30), rng.integers(3, 9)
        values = rng.normal(size=(n, p)) * 10.0 ** rng.integers(-9, 9, p)
        values = values.round() if seed % 3 == 0 else values
        values[1:][rng.random((n - 1, p)) < 0.1] = np.nan
        frame = pd.DataFrame(values, names(rng, "r", n), names(rng, "c", p))
        path = tmp_path / f"table.txt{rng.choice(['', '.gz', '.bz2', '.xz'])}"
        frame.to_csv(path, index_label=["id", "gene", False][seed % 3], **dialect)
        pd.testing.assert_frame_equal(read_table(path, "columns"), frame, check_exact=True)
        pd.testing.assert_frame_equal(read_table(path, "rows"), frame.T, check_exact=True)


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_edge_lists(tmp_path, dialect, blocks):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        nodes = np.array(names(rng, "n", 20)) if seed % 2 else rng.permutation(500)[:20]
        u, v = nodes[rng.integers(20, size=(2, 40))]
        frame = pd.DataFrame({"source": u, "target": v, "weight": rng.random(40)})
        frame.to_csv(tmp_path / "edges.txt", index=False, header=seed % 3 > 0, **dialect)
        expected = {}
        for a, b, weight in frame.query("source != target").sort_values("weight").to_numpy(object):
            expected[frozenset((a, b))] = weight
        found = read_table(tmp_path / "edges.txt", format="edges").to_frame().to_numpy(object)
        assert {frozenset((a, b)): weight for a, b, weight in found} == expected
