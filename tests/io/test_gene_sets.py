import gzip

import pandas as pd
import pytest

from gpucore import read_gmt
from gpucore.exceptions import ParameterError
from gpucore.io import read_gene_sets

CLEAN = "B cells\tna\tCD79A\tMS4A1\nT, γδ\t\tCD3D\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# made by hand\n\n" + CLEAN.replace("\n", "\t\t\r") + "\t\t\n",
        CLEAN.replace("T, γδ", '"T, γδ"').replace("MS4A1", " MS4A1 \tCD79A"),
        CLEAN.replace("\tna", '\t"open') + CLEAN,
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    for name, pack in (("sets.gmt", bytes), ("sets.gmt.gz", gzip.compress)):
        (tmp_path / name).write_bytes(pack(text.encode()))
        assert read_gmt(tmp_path / name) == {"B cells": ["CD79A", "MS4A1"], "T, γδ": ["CD3D"]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("\t", ","), "line 1 has no tab"),
        (CLEAN + "\tna\tCD4\n", "line 3 has no name"),
        (CLEAN + "B cells\tna\tCD19\n", "line 3 names 'B cells' again"),
        ("B cells\tCD79A\n", "no line lists a gene"),
        ("", "no line lists a gene"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, text, words):
    (tmp_path / "sets.gmt").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=f"sets.gmt: {words}"):
        read_gmt(tmp_path / "sets.gmt")


SETS = {"GO:01": ["Abc1", "Tp53", "Myc"], "GO:02": ["Myc", "Kras"], "GO:03": ["Egfr", "Sox2"]}
PAIRS = [(term, gene) for term, genes in SETS.items() for gene in genes]
GENES = list(dict.fromkeys(gene for _, gene in PAIRS))


def by_set(form, joint):
    return "".join(form.format(term, joint.join(genes)) + "\n" for term, genes in SETS.items())


def by_gene(form, joint):
    terms = {gene: joint.join(term for term in SETS if gene in SETS[term]) for gene in GENES}
    return "".join(form.format(*pair) + "\n" for pair in terms.items())


def by_pair(form):
    return "".join(form.format(*pair) + "\n" for pair in PAIRS)


@pytest.mark.parametrize("genes", [GENES, []])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.gmt", by_set("{}\t{}", "\t")),
        ("ids.gmt", by_set("{0}\tWP{0[4]}\t{1}", "\t")),
        ("gmt.csv", by_set("{},made up,{}", ",")),
        ("pairs.tsv", "Pathways\nterm\tgene\n" + by_pair("{}\t{}")),
        ("pairs.gmt", by_pair("{}\t{}")),
        ("turned.csv", by_pair("{1};{0}") + "Gapdh;NA\n"),
        ("msigdbr.csv", '"","gs_cat","gs_name","gene_symbol"\n' + by_pair('1,"C5","{}","{}"')),
        ("eggnog.tsv", by_gene("{}\t{}", ",") + "Gapdh\t-\n"),
        ("topgo.tsv", by_gene("{}\t{}", ", ")),
        ("lists.csv", "Gene ID,GO\n" + by_gene("{},{}", ";")),
        ("members.csv", "set,genes\n" + by_set('{},"{}"', ", ")),
    ],
)
def test_sets_as_tables_and_without_descriptions(write, name, text, genes):
    assert read_gene_sets(write(text, name), genes) == SETS


def test_a_workbook_whose_terms_have_commas(tmp_path):
    table = pd.DataFrame({"gene": ["A1", "B2"], "term": "transcription, DNA-templated"})
    table.to_excel(tmp_path / "sets.xlsx", index=False)
    assert read_gene_sets(tmp_path / "sets.xlsx") == {"transcription, DNA-templated": ["A1", "B2"]}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.gmx", "a\tb\nna\tna\nMyc\tKras\n", "GMX"),
        ("a.gmt", "a\tb\tc\nna\tna\tna\nMyc\tKras\tSox2\n", "GMX"),
        ("a.txt", "a\tb\tc\nAbc1\tTp53\tEgfr\nMyc\tKras\tSox2\n", "start with genes"),
        ("a.gaf", "", "GAF"),
        ("a.txt", "!gaf-version: 2.2\n", "GAF"),
        ("a.csv", "gene,x,y\n" + by_pair("{1},{0},{0}"), "which of the columns"),
    ],
)
def test_other_layouts_are_named(write, name, text, words):
    with pytest.raises(ParameterError, match=words):
        read_gene_sets(write(text, name), GENES)
