"""The examples in the docs, the docstrings and the notebooks run."""

import ast
import doctest
import re
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gpucore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_page_runs(page, request, tmp_path, monkeypatch):
    if page.name in ("README.md", "quickstart.md") or not re.search(
        "fetch_|GPUCORE_DATA", "".join(blocks(page))
    ):
        monkeypatch.delenv("GPUCORE_DATA", raising=False)
    else:
        monkeypatch.setenv("GPUCORE_DATA", str(request.getfixturevalue("data_dir")))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    exec(compile("\n".join(blocks(page)), str(page), "exec"), names)
    assert len(names) > 2


def test_links_lead_somewhere_and_every_page_is_listed():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    for page in PAGES[1:]:
        index = ROOT / ("docs/development.md" if page.parent.name == "internals" else "README.md")
        assert f"({page.relative_to(index.parent)})" in index.read_text()


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text()
    assert [name for name in gpucore.__all__ if f"`{name}" not in text] == []


@pytest.mark.parametrize("name", gpucore.__all__)
def test_docstring_examples(name, tmp_path, monkeypatch):
    value = getattr(gpucore, name)
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(value, name, globs={name: value}):
        runner.run(test)
    assert runner.tries > 0, f"{name} has no example"
    assert runner.failures == 0


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(gpucore.__file__).read_text())
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {
        name.asname: getattr(import_module(line.module), name.name)
        for line in block.body
        for name in line.names
    }
    assert seen == {name: getattr(gpucore, name) for name in dir(gpucore) if name != "__version__"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_notebook_runs(path, data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUCORE_DATA", str(data_dir))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:  # stored outputs must not pass for those of this run
        cell.get("outputs", []).clear()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
