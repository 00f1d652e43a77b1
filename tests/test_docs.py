"""The examples in the docs, the docstrings and the notebooks run."""

import doctest
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gpucore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", filter(blocks, PAGES), ids=lambda page: page.name)
def test_page_runs(page, data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUCORE_DATA", str(data_dir))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    exec(compile("\n".join(blocks(page)), str(page), "exec"), names)
    assert len(names) > 2


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text()
    assert [name for name in gpucore.__all__ if f"`{name}" not in text] == []


@pytest.mark.parametrize("name", gpucore.__all__)
def test_docstring_examples(name):
    value = getattr(gpucore, name)
    for test in doctest.DocTestFinder().find(value, name, globs={name: value}):
        assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_notebook_runs(path, data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUCORE_DATA", str(data_dir))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
