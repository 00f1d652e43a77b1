"""Side files as people have them give the plain files' result, or advice that works."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpucore.cli.loading import load
from gpucore.cli.messages import reword
from gpucore.cli.parser import build_parser
from gpucore.cli.study import plan_study
from gpucore.exceptions import ParameterError

ROWS = np.arange(12)
SAMPLES = pd.DataFrame(
    {"diet": np.where(ROWS % 2, "fat", "lean"), "weight": ROWS / 4}, [f"m-{k:02}" for k in ROWS]
)
IDS, SYMBOLS = [f"ENSG{k:011}" for k in range(8)], [f"Abc{k}" for k in range(8)]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(50, (8, 12)), IDS, SAMPLES.index)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plan a study as the command does, or return the line that it would print as an error."""
    monkeypatch.chdir(tmp_path)
    Path("sets.gmt").write_text("set0\tna\tAbc0\tAbc1\tAbc2\nset1\tna\tABC2\tAbc7\n")

    def call(flags, counts=COUNTS, samples=SAMPLES):
        counts.to_csv("counts.csv")
        samples.to_csv("samples.csv", index_label="sample")
        options = vars(build_parser().parse_args(shlex.split(f"modules x --out out {flags}")))
        reading = {"variables": "rows"}
        try:
            return plan_study(load(Path("counts.csv"), reading, None), options, reading)
        except ParameterError as error:
            return reword(error, options["parser"])

    return call


@pytest.mark.parametrize(
    ("spell", "how"),
    [
        (lambda name: name.replace("-", "."), "ignoring case and punctuation, as 'm.00' to 'm-00'"),
        ("aln/{}_sorted.bam".format, "by a part of the name, as 'aln/m-00_sorted.bam' to 'm-00'"),
    ],
)
def test_samples_spelled_another_way_with_a_row_for_each_lane(plan, spell, how):
    lanes = pd.concat([SAMPLES.assign(lane="L1"), SAMPLES.assign(lane="L2")])[::-1]
    found = plan("--traits samples.csv", COUNTS.rename(columns=spell), lanes)
    assert found.questions.design.traits.to_dict("list") == SAMPLES.to_dict("list")
    assert f"Samples are matched to --traits: 12 {how}." in found.notes


def test_donors_are_one_however_they_are_typed(plan):
    donors = np.resize(["D1", "D2", "D3", "d1 ", "D2", "D3"], 12)
    found = plan("--traits samples.csv --donor who", samples=SAMPLES.assign(who=donors))
    assert found.questions.design.groups.tolist() == [0, 1, 2] * 4


@pytest.mark.parametrize(
    ("heading", "values", "taken"),
    [
        ("flowcell", [417, 502, 611], "3 categories"),
        ("Batch No.", [1, 2, 3], "3 categories"),
        ("donor_age", [31, 44, 58], "a number"),
        ("platelets", [150, 210, 340], None),
        ("time", [1, 2, 3], None),
        ("time", [2, 4, 10], None),
    ],
)
def test_a_covariate_of_whole_numbers_is_typed_aloud_or_refused(plan, heading, values, taken):
    samples = SAMPLES.assign(**{heading: np.resize(values, 12)})
    flags = f"--traits samples.csv --adjust-for '{heading}'"
    found = plan(flags, samples=samples)
    if taken is None:
        assert f"--categorical {heading} if they are codes" in found
    else:
        assert f"Adjusting for {heading!r} as {taken}." in found.notes
    for option, dtype in (("categorical", "category"), ("numeric", "float64")):
        found = plan(f"{flags} --{option} '{heading}'", samples=samples)
        assert found.fitting["covariates"][heading].dtype == dtype


def test_advice_on_a_side_file_names_its_own_option(plan):
    SAMPLES.to_csv("wide.txt", encoding="utf-16")
    assert "--traits-encoding utf-16" in plan("--traits wide.txt")
    assert plan("--traits wide.txt --traits-encoding utf-16").questions.design.traits.shape == (
        12,
        2,
    )
    with pd.ExcelWriter("both.xlsx") as book:
        COUNTS.to_excel(book, sheet_name="counts")
        SAMPLES.to_excel(book, sheet_name="samples")
    assert "set --second-cohort-sheet to one of" in plan("--second-cohort both.xlsx")
    found = plan("--traits both.xlsx --second-cohort both.xlsx --second-cohort-sheet counts")
    assert found.questions.other.shape == (12, 8)
    numbered = COUNTS.set_axis([f"{k + 1}" for k in ROWS], axis=1), SAMPLES.assign(mouse=12 - ROWS)
    numbered = numbered[0], numbered[1].set_axis(ROWS + 1)
    assert "Choose one with --traits-names-from" in plan("--traits samples.csv", *numbered)
    found = plan("--traits samples.csv --traits-names-from mouse", *numbered)
    assert found.questions.design.traits["weight"]["12"] == 0


@pytest.mark.parametrize(
    ("variables", "ids", "symbols"),
    [
        (IDS, IDS, [f"{symbol} Syn{k} Old{k}" for k, symbol in enumerate(SYMBOLS)]),
        (IDS, IDS, [*(f"{symbol} /// LOC1" for symbol in SYMBOLS[:6]), "---", "Abc7"]),
        ([f"{name}.3" for name in IDS], IDS, SYMBOLS),
        ([f"{name}.3" for name in IDS], [f"{name}.12" for name in IDS], SYMBOLS),
        ([f"MSTRG.{k}|{symbol}" for k, symbol in enumerate(SYMBOLS)], None, None),
        (["Abc0", "Abc1", "Abc2", "Abc0", "Abc1", "Abc0", "Abc6", "Abc7"], None, None),
    ],
)
def test_no_gene_is_lost_from_its_sets_or_counted_twice(plan, variables, ids, symbols):
    flags = "--gene-sets sets.gmt"
    if ids:
        pd.DataFrame({"Entry": ids, "Gene Names": symbols}).to_csv("names.csv", index=False)
        flags += " --gene-names names.csv"
    sets = plan(flags, COUNTS.set_axis(variables)).questions.sets
    assert sets.members.sum(axis=0).tolist() == [3, 2]
    assert (sets.gene_of[3] == sets.gene_of[0]) == (variables[3] == variables[0])


def test_a_stray_word_costs_only_its_trait_unless_that_is_asked_for(plan):
    samples = SAMPLES.assign(age=[*range(11), ">89"])
    with pytest.warns(UserWarning, match="A trait is left out. Column 'age'.*'>89'"):
        found = plan("--traits samples.csv", samples=samples)
    assert list(found.questions.design.traits) == ["diet", "weight"]
    assert "'>89' for sample 'm-11'" in plan("--traits samples.csv --test age", samples=samples)


@pytest.mark.parametrize("kind", ["fractional counts", "shares", "counts that follow a trait"])
def test_amounts_from_a_file_give_their_module(run, undrawn, kind):
    rng, is_case = np.random.default_rng(0), np.arange(24) % 2
    logs = rng.normal(5, 1.2, (70, 1)) + 0.25 * rng.normal(size=(70, 24))
    logs[:10] += 1.5 * is_case
    depth = np.log(4) * is_case if "trait" in kind else rng.normal(0, 0.5, 24)
    table = pd.DataFrame(rng.poisson(np.exp(logs + depth))).add_prefix("s").add_prefix("g", axis=0)
    scaled = {"fractional counts": table * 0.937, "shares": table / table.sum()}
    scaled.get(kind, table).to_csv("table.csv")
    assert run("modules table.csv --variables rows --out out").status == 0
    labels = pd.read_csv("out/variables.tsv", sep="\t")["cluster"]
    assert labels[:10].tolist() == [0] * 10
    assert (labels[10:] >= 0).sum() <= 1  # by chance; uncorrected depth would bring in most
