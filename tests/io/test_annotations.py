import pandas as pd
import pytest

from gpucore.exceptions import ParameterError
from gpucore.io import read_annotations

SHEET = pd.DataFrame({"diet": ["fat", "lean", "fat"], "age": [3.5, 4, 9]}, ["m-2", "m-1", "m-3"])
TEXT = SHEET.to_csv(index_label="mouse")
SPELLINGS = [["m-1", "m-2", "m-3"], ["M.1", "M.2", "M.3"], ["a/m-1.bam", "a/m-2.bam", "a/m-3.bam"]]


def assert_sheet(found):
    assert found.index.tolist() == SHEET.index.tolist()
    assert found.to_numpy().tolist() == SHEET.to_numpy().tolist()


@pytest.mark.parametrize("names", SPELLINGS)
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "Our mice\n\n" + TEXT.replace(",", ";").replace(".", ","),
        SHEET.to_csv(header=False),
        SHEET.T.to_csv(),
        SHEET.reset_index()[["diet", "index", "age"]].set_axis([1, 2, 3]).to_csv(index_label="X"),
    ],
)
def test_the_names_are_found_wherever_and_however_they_are(write, text, names):
    assert_sheet(read_annotations(write(text), names))


def test_parquet_and_the_sheet_of_a_workbook_that_holds_the_names(tmp_path):
    SHEET.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"meaning": ["food", "weeks"]}, SHEET.columns).to_excel(book, sheet_name="key")
        pd.DataFrame(7, ["g1", "g2"], SHEET.index).to_excel(book, sheet_name="counts")
        SHEET.to_excel(book, sheet_name="mice")
    for path in tmp_path.iterdir():
        assert_sheet(read_annotations(path, SPELLINGS[0]))
    with pytest.raises(ParameterError, match=r"set sheet to one of \['key', 'counts', 'mice'\]"):
        read_annotations(tmp_path / "a.xlsx", ["rat"])


def test_row_numbers_are_not_taken_for_names(write):
    text = ",{},diet\n1,3,fat\n2,1,lean\n3,2,lean\n"
    assert read_annotations(write(text.format("sample_id")), "123")["diet"]["3"] == "fat"
    with pytest.raises(ParameterError, match=r"columns 1 .* and 'mouse' both fit.*row_names"):
        read_annotations(write(text.format("mouse")), "123")
    assert (
        read_annotations(write(text.format("mouse")), "123", row_names="mouse").diet["3"] == "fat"
    )
