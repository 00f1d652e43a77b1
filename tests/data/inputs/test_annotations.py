import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpucore.data.inputs.annotations import (
    absent_samples,
    indicators,
    matched_rows,
    typed,
    typed_covariate,
)
from gpucore.exceptions import ParameterError

SAMPLES = pd.Index(["a", "b", "c"])


def test_rows_are_matched_by_name_or_else_by_position():
    table = pd.DataFrame({"x": [3.0, 9.0, 1.0]}, ["c", "z", "a"])
    found = matched_rows(table, SAMPLES, 3, "traits")
    np.testing.assert_array_equal(found["x"], [1, np.nan, 3])
    assert absent_samples(table, SAMPLES) == ["b"]
    for unnamed in (pl.DataFrame({"x": [3, 9, 1]}), {"x": [3, 9, 1]}):
        assert matched_rows(unnamed, SAMPLES, 3, "traits")["x"].to_dict() == {
            "a": 3,
            "b": 9,
            "c": 1,
        }
    with pytest.raises(ParameterError, match="such as 'a', is in covariates, which has 'cc', 'zz'"):
        matched_rows(table.rename(index=lambda name: 2 * name), SAMPLES, 3, "covariates")


def test_a_column_of_names_is_preferred_to_row_numbers():
    samples = pd.Index(["3", "1", "2", "0"])
    table = pd.DataFrame({"sample_id": [3, 1, 2, 0], "x": [30, 10, 20, 0]})
    assert matched_rows(table, samples, 4, "traits")["x"].tolist() == [30, 10, 20, 0]
    with pytest.raises(ParameterError, match="Both the index and the column 'mouse'"):
        matched_rows(table.rename(columns={"sample_id": "mouse"}), samples, 4, "traits")
    with pytest.warns(UserWarning, match="by its row numbers"):
        matched_rows(table[["x"]], samples, 4, "traits")
    with pytest.raises(ParameterError, match="No sample"):
        matched_rows(table[["x"]], "m" + samples, 4, "traits")


def test_a_row_for_each_lane_gives_the_columns_that_agree():
    table = pd.DataFrame({"x": [None, 1, 2, 3], "lane": [1, 2, 1, 1]}, list("aabc"))
    with pytest.warns(UserWarning, match="'a' more than once.*differ in 'lane'"):
        assert matched_rows(table, SAMPLES, 3, "traits").to_dict("list") == {"x": [1, 2, 3]}
    with pytest.raises(ParameterError, match="differ in 'lane'"):
        matched_rows(table, SAMPLES, 3, "covariates")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["34", "[Not Available]", "?", "n.d.", "'--", "2.5"], [34, None, None, None, None, 2.5]),
        (["fat", "Fat ", "fat", "Unknown", "ND", "-"], ["fat", "fat", "fat", None, "ND", None]),
        (["caf\xe9", "cafe\u0301", "caf\xe9", "none"], ["caf\xe9"] * 3 + ["none"]),
        (["high fat", "High  Fat", "high fat", "low"], ["high fat"] * 3 + ["low"]),
        (["+", "-", "NA"], ["+", "-", None]),
        (["LPS", "-", ""], ["LPS", "-", None]),
        (["+/+", "+/-", "-/-"], ["+/+", "+/-", "-/-"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
    ],
)
def test_gaps_and_levels_as_people_type_them(cells, expected):
    assert [None if pd.isna(value) else value for value in typed("x", pd.Series(cells))] == expected


def test_the_dtype_tells_numbers_from_categories():
    frame = pd.DataFrame(
        {
            "time": [1, 2, 3] * 2,
            "platelets": [17, 40, 41] * 2,
            "flowcell": pd.Categorical([417, 502, 611] * 2),
            "day": ["1", "2", "3"] * 2,
            "sex": ["F", "M", None] * 2,
        }
    )
    columns = {name: typed_covariate(name, column) for name, column in frame.items()}
    assert [name for name in frame if columns[name].dtype.kind == "f"] == ["time", "platelets"]
    assert [indicators(columns[name]).shape[1] for name in ("flowcell", "day")] == [3, 3]
    np.testing.assert_array_equal(indicators(columns["sex"])[:3], [[1, 0], [0, 1], [np.nan] * 2])
    with pytest.warns(UserWarning, match="'Plate no' holds numbers"):
        assert typed_covariate("Plate no", pd.Series([17, 40, 41] * 2)).dtype.kind == "f"
