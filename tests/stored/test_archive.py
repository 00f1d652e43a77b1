import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest

import gpucore
from gpucore import Clustering

TIMES = pd.DatetimeIndex(["2020-03-29", "2020-03-30", "2021-01-01"], name="day")
INDEXES = {
    "text": pd.Index(["a", "", "Divača\0"], name="gene"),
    "string with a gap": pd.Index(["a", None, "c"], dtype="string"),
    "mixed": pd.Index([1, "1", (2.5, date(2020, 1, 1))], tupleize_cols=False),
    "range": pd.RangeIndex(1, 7, 2),
    "floats": pd.Index([np.nan, np.inf, 0.1]),
    "nullable": pd.Index([1, None, 2**62 + 1], dtype="Int64"),
    "dates": TIMES,
    "zoned": TIMES.tz_localize("Europe/Paris"),
    "periods": TIMES.to_period("M"),
    "durations": TIMES - TIMES[0],
    "intervals": pd.interval_range(0, 3, closed="left"),
    "categories": pd.CategoricalIndex(list("bab"), list("cba"), ordered=True),
    "levels": pd.MultiIndex.from_arrays([list("aab"), TIMES], names=["gene", None]),
}


@pytest.mark.parametrize("names", INDEXES.values(), ids=INDEXES)
def test_any_names_come_back(names, tmp_path):
    frame = pd.DataFrame({"name": names.get_level_values(-1), 2: [[1], [], ["a"]]}).set_axis(names)
    value = Clustering(np.zeros(3, np.int32), names, profile=frame)
    gpucore.save(value, tmp_path / "value.npz")
    assert b"pandas." not in pickle.dumps(value)
    for found in (gpucore.load(tmp_path / "value.npz"), pickle.loads(pickle.dumps(value))):
        pd.testing.assert_index_equal(found.names, names, exact=True)
        pd.testing.assert_frame_equal(found.profile, frame)


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    gpucore.save([1, 2], path := tmp_path / "value.npz")
    with pytest.raises(TypeError, match="cannot store a set"):
        gpucore.save([{1}], path)
    assert gpucore.load(path) == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("outline", "words"),
    [
        ({"format": 1, "value": ["class", "builtins", "print", ["tuple", []]]}, "not written by"),
        (
            {"format": 1, "value": ["class", "gpucore.values.clustering", "np", None]},
            "not written by",
        ),
        (
            {"format": 1, "value": ["class", "gpucore.values.storage.archive", "Path", None]},
            "not written",
        ),
        ({"format": 1, "value": ["array", "objects", False]}, "allow_pickle"),
        ({"format": 99, "value": None}, "newer gpucore"),
    ],
)
def test_only_gpucores_own_values_load(tmp_path, outline, words):
    text = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    np.savez(tmp_path / "other.npz", gpucore=text, objects=np.array([None]))
    with pytest.raises(ValueError, match=words):
        gpucore.load(tmp_path / "other.npz")


def test_a_pickle_is_refused_and_a_newer_one_says_so(tmp_path, monkeypatch):
    (tmp_path / "model").write_bytes(stored := pickle.dumps(Clustering.of([0])))
    with pytest.raises(ValueError, match="not written by"):
        gpucore.load(tmp_path / "model")
    monkeypatch.setattr("gpucore.values.storage.FORMAT", 0)
    with pytest.raises(ValueError, match="Upgrade gpucore"):
        pickle.loads(stored)
