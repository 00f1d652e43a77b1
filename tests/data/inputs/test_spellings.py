import pytest

from gpucore.data.inputs.spellings import (
    GENES,
    SAMPLES,
    match_names,
    naming_columns,
    without_repeats,
)

NAMES = ["1-1", "1-11", "11-1", "ctrl A", "m01", "m10"]


def partners(wanted, given, spellings=SAMPLES):
    return [given[k] if k >= 0 else None for k in match_names(wanted, given, spellings).positions]


@pytest.mark.parametrize(
    "spelled",
    [
        ["X1.1", "X1.11", "X11.1", "ctrl.A", "m01", "m10"],
        ["1_1", "1_11", "11_1", "CtrlA", "M1", " m10"],
        [f"/runs/2/aln/{name}_sorted.bam" for name in NAMES],
        [f"GSM{700 + k}_{name}_S{20 + k}" for k, name in enumerate(NAMES)],
    ],
)
def test_samples_spelled_another_way_match_from_either_side(spelled):
    assert partners(spelled, NAMES[::-1]) == NAMES
    assert partners(NAMES, spelled[::-1]) == spelled
    assert " to " in match_names(spelled, NAMES).description


def test_samples_share_their_patient():
    samples = ["TCGA-A1-0001-01A", "TCGA-A1-0001-11A", "TCGA-B2-0002-01A"]
    patients = ["TCGA-A1-0001", "TCGA-B2-0002"]
    assert partners(samples, patients) == [patients[0], patients[0], patients[1]]
    assert partners(["m1Aligned.bam", "m11Aligned.bam"], ["m11", "m1"]) == ["m1", "m11"]


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        (["CD4."], ["CD4+", "CD4-"]),
        (["a-1", "a_1"], ["a.1"]),
        (["P1"], ["P1-tumour", "P1-normal"]),
        (["S1_S2", "S2_S1"], ["S1", "S2"]),
        (["ctrl_1", "ctrl_2", "ko_1", "ko_2"], ["1", "2", "3", "4"]),
        (["ctrl_1", "ctrl_2"], ["ko_1", "ko_2"]),
        (["dose0.5"], ["dose0.05"]),
    ],
)
def test_there_is_no_guess_between_two(wanted, given):
    assert partners(wanted, given) == [None] * len(wanted)


def test_a_name_that_matches_as_written_is_not_lent_to_another():
    assert partners(["m1", "M1", "m1_again", 7.0], ["m1", "7"]) == ["m1", None, None, "7"]


def test_genes_match_without_versions_and_by_listed_names():
    expected = {
        "ENSG00000000003.14": "ENSG00000000003.2",
        "NM_000546.5": "NM_000546",
        "MSTRG.1|Abc1": "ABC1",
        "MSTRG.2|Abc1": "ABC1",
        "ENSG00000146648_EGFR": "EGFR",
        "KRAS (3845)": "KRAS",
        "HLA.A": "HLA-A",
        "AC012345.1": None,
        "IGF2-AS": None,
        "1007_s_at": None,
    }
    given = [*filter(None, expected.values()), "AC012345.2", "IGF2", "1007"]
    assert partners(list(expected), given, GENES) == list(expected.values())


def test_repeats_are_one_gene_but_genes_that_look_so_are_not():
    names = ["A", "A.1", "A-2", "Ighv1-62", "Ighv1-62-1", "B", "B.1", "C.1"]
    assert without_repeats(names, ["A", "B.1"]) == ["A", "A", "A", *names[3:]]


def test_the_column_of_names_is_found_or_two_are_reported():
    samples, rows, ids = ["3", "1", "2", "4"], ["1", "2", "3", "4"], ["4", "3", "2", "1"]
    assert naming_columns(samples, ["", "sample_id"], [rows, ids], SAMPLES) == [1]
    assert naming_columns(samples, ["id", "mouse"], [rows, ids], SAMPLES) == [0, 1]
    assert naming_columns(samples, ["", "animal"], [rows, [f"m{k}" for k in ids]], SAMPLES) == [1]
    assert naming_columns([f"m{k}" for k in samples], ["", "age"], [rows, ids], SAMPLES) == []
