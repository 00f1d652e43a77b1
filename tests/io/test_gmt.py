import gzip

import pytest

from gpucore import read_gmt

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
