import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest

import gpucore
from gpucore import Clustering, Graph, SpanningForest
from gpucore.exceptions import ParameterError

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
    with pytest.raises(ValueError, match="cannot store a set"):
        gpucore.save([{1}], path)
    assert gpucore.load(path) == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "value",
    [
        ["class", "builtins", "print", ["tuple", []]],
        ["class", "gpucore.values.storage.archive", "Path", None],
        ["dict", [["tuple", ["_gpucore", "Path"]]]],
        ["dict", [["tuple", ["_gpucore", "Graph"]], ["tuple", ["_format", 2]]]],
        ["array", "objects", False],
        ["array", "absent", False],
    ],
)
def test_only_gpucores_own_values_load(tmp_path, value):
    text = np.frombuffer(json.dumps({"format": 2, "value": value}).encode(), np.uint8)
    np.savez(tmp_path / "other.npz", gpucore=text, objects=np.array([None]))
    with pytest.raises(ParameterError, match="not written by"):
        gpucore.load(tmp_path / "other.npz")


@pytest.mark.parametrize("text", [b"[" * 100_000, b"\xff\xfe{", b"[]", b'{"format": "a"}'], ids=len)
def test_a_damaged_outline_says_so(tmp_path, text):
    np.savez(tmp_path / "other.npz", gpucore=np.frombuffer(text, np.uint8))
    with pytest.raises(ParameterError, match="is damaged"):
        gpucore.load(tmp_path / "other.npz")


def test_a_file_with_changed_or_lost_bytes_loads_as_it_was_or_says_so(tmp_path):
    graph, path = Graph.from_edges([0, 1], [1, 2], [0.5, 0.25], names=[*"abc"]), tmp_path / "graph"
    gpucore.save(graph, path)
    whole, rng, n_refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in rng.choice(len(whole), 50, replace=False):
        changed = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for damaged in (changed, whole[:place]):
            path.write_bytes(damaged)
            try:
                assert gpucore.load(path).to_frame().equals(graph.to_frame())
            except ParameterError:
                n_refused += 1
    assert n_refused > 70


def ids(*values):
    return np.array(values, np.int32)


ONES = np.ones(2)
INCONSISTENT = {
    "node out of range": Graph(ids(0, 1), ids(1, 10**9), ONES, 3),
    "negative node": Graph(ids(-5, 1), ids(1, 2), ONES, 3),
    "unequal lengths": Graph(ids(0, 1), ids(1), ONES, 3),
    "fractional nodes": Graph(np.array([0.0, 1.0]), ids(1, 2), ONES, 3),
    "unsorted": Graph(ids(1, 0), ids(2, 1), ONES, 3),
    "no weight": Graph(ids(0, 1), ids(1, 2), np.array([1, np.nan]), 3),
    "too few names": Graph(ids(0, 1), ids(1, 2), ONES, 3, pd.Index(["a"])),
    "cycle": SpanningForest(ids(0, 0, 1), ids(1, 2, 2), np.ones(3), 4),
    "label out of range": Clustering(ids(0, 2**30)),
    "representative out of range": Clustering(ids(0, 0), representatives=ids(2)),
    "short column": Clustering(ids(0, 0, 0), member_columns={"sign": ONES}),
    "another's forest": Clustering(ids(0, 0), forest=SpanningForest(ids(0), ids(4), ONES[:1], 5)),
}


@pytest.mark.parametrize("value", INCONSISTENT.values(), ids=INCONSISTENT)
def test_what_compiled_code_would_index_is_checked(value, tmp_path):
    gpucore.save(value, tmp_path / "value.npz")
    with pytest.raises(ParameterError, match="is damaged"):
        gpucore.load(tmp_path / "value.npz")


def test_a_pickle_is_refused_and_a_newer_format_says_so(tmp_path, monkeypatch):
    (tmp_path / "pickle").write_bytes(stored := pickle.dumps(Clustering.of([0])))
    with pytest.raises(ParameterError, match="not written by"):
        gpucore.load(tmp_path / "pickle")
    gpucore.save(Clustering.of([0]), tmp_path / "archive")
    monkeypatch.setattr("gpucore.values.storage.state.FORMAT", 1)
    with pytest.raises(ParameterError, match="Upgrade gpucore"):
        pickle.loads(stored)
    with pytest.raises(ParameterError, match="Upgrade gpucore"):
        gpucore.load(tmp_path / "archive")


class OwnTree(gpucore.Multidendrogram):
    pass


def test_a_users_subclass_keeps_its_class_and_attributes():
    model = OwnTree(2).fit([[0], [1], [5]])
    model.note_, model.itself = "mine", model
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.note_, again.labels_.tolist()) == (OwnTree, "mine", [0, 0, 1])
    assert again.itself is again
