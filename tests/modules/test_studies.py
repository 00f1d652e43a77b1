"""Default modules on real studies. The bounds guard behaviour, and pin no tuned figure."""

import pandas as pd
import pytest

from benchmarks import modules_studies as studies

pytestmark = pytest.mark.usefixtures("expected_dir")


def test_regulons_are_matched_better_than_by_wgcna():
    rows = pd.DataFrame(studies.regulon_rows(["ecoli", "bsub"]))
    scores = rows.pivot(index="data", columns="method", values="f")
    assert (scores.pop("CoreModules") > scores.max(axis=1) + 0.03).all()


def test_treatments_have_a_module_and_an_overview_is_short():
    rows = pd.DataFrame(studies.bulk_rows(["macrophage", "airway", "cerebellum"]))
    assert (rows["best_r"] >= 0.9).all()
    assert rows["families"][rows["data"] != "airway"].between(8, 30).all()


def test_families_of_liver_are_like_wgcnas_modules():
    females, _, consensus = studies.liver_rows()
    assert 8 <= females["clusters"] <= 30
    assert females["weight_r"] >= 0.55
    assert min(females["ari_to_wgcna"], consensus["ari_to_wgcna"]) >= 0.35


def test_cells_give_their_programmes_and_no_chance_modules():
    (kang,) = studies.cell_rows(["kang"], with_peer=False)
    assert kang["programmes"] >= 11
    assert kang["by_chance"] <= 2
    assert kang["mean_auc"] >= 0.91
