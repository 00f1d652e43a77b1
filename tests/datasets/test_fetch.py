import gzip
import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gpucore import datasets
from gpucore.datasets import store

NY = "roads/USA-road-d.NY.gr.gz"
TINY = gzip.compress(b"p sp 3 1\na 1 3 1000\n")
PUBLISHED = dict(store.SOURCES)


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Point every source at a loopback server, so that no test can reach a real address."""
    files, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(name := self.path[1:])
            self.send_response(200 if name in files else 404)
            self.end_headers()
            self.wfile.write(files.get(name, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        for name, source in PUBLISHED.items():
            url = f"http://127.0.0.1:{http.server_port}/{name}"
            monkeypatch.setitem(store.SOURCES, name, source._replace(url=url))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GPUCORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("GPUCORE_DATA", str(tmp_path))
        yield SimpleNamespace(files=files, requests=requests)
        http.shutdown()


@pytest.fixture
def offline(data_dir, monkeypatch):
    """Have the real files, but neither library of the datasets extra."""
    monkeypatch.setenv("GPUCORE_DATA", str(data_dir))
    for module in ("pooch", "rdata"):
        monkeypatch.setitem(sys.modules, module, None)


def test_checksums_are_those_of_the_real_files(data_dir):
    for name, source in PUBLISHED.items():
        assert hashlib.sha256((data_dir / name).read_bytes()).hexdigest() == source.sha256


@pytest.mark.usefixtures("offline")
def test_local_yeast():
    whole, subset = datasets.fetch_yeast(), datasets.fetch_yeast(subset=True)
    assert (whole.shape, whole.isna().sum().sum()) == ((77, 6178), 28_127)
    assert (subset.shape, subset.isna().any(axis=None)) == ((77, 1663), False)
    assert whole.loc["cln3_40", "YAL001C"] == 0.15


@pytest.mark.parametrize(
    ("subset", "derived"), [(False, "6178x77"), (True, "1663x77_imputed")], ids=["whole", "subset"]
)
def test_downloaded_yeast_equals_the_derived_file(data_dir, server, subset, derived):
    server.files["yeast/spYCCES.rda"] = (data_dir / "yeast/spYCCES.rda").read_bytes()
    path = data_dir / f"yeast/spellman_{derived}.tsv.gz"
    expected = pd.read_csv(path, sep="\t", index_col=0, float_precision="round_trip").T
    found = datasets.fetch_yeast(subset)
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_names=False)
    assert server.requests == ["yeast/spYCCES.rda"]


@pytest.mark.usefixtures("offline")
def test_nanjing_weights_agree_with_its_coordinates():
    graph, places = datasets.fetch_road("Nanjing"), datasets.fetch_road_coordinates("Nanjing")
    assert (graph.n_nodes, graph.n_edges, places.shape) == (146_839, 160_979, (146_839, 2))
    assert np.median(places, axis=0) == pytest.approx([118.8, 32.0], abs=0.2)
    steps = (places[graph.u] - places[graph.v]) * [np.cos(np.radians(32)), 1]
    metres = 111_200 * np.hypot(*steps.T)
    assert graph.weight == pytest.approx(np.maximum(1 - metres / 400, 1e-4), abs=0.02)


def test_a_download_is_checked_and_then_cached(server, monkeypatch):
    server.files[NY] = TINY
    with pytest.raises(ValueError, match="SHA256"):
        datasets.fetch_road()
    source = store.SOURCES[NY]._replace(sha256=hashlib.sha256(TINY).hexdigest())
    monkeypatch.setitem(store.SOURCES, NY, source)
    assert datasets.fetch_road().weight.tolist() == [0.75]
    assert datasets.fetch_road(max_length=2000).weight.tolist() == [0.5]
    assert server.requests == [NY, NY]


def test_a_failed_download_says_how_to_work_offline():
    with pytest.raises(OSError, match=r"404.*GPUCORE_DATA"):
        datasets.fetch_road()


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ImportError, match=r"\.\[datasets\]"):
        datasets.fetch_yeast()


def test_other_regions_load_only_from_the_users_folder(server, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"USA-road-d\.USA\.gr\.gz"):
        datasets.fetch_road("USA")
    (tmp_path / "USA-road-d.USA.gr.gz").write_bytes(TINY)
    assert datasets.fetch_road("USA").n_nodes == 3
    assert server.requests == []
