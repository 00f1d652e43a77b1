import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from gpucore import CoreClustering, CoreModules
from gpucore.export import write_results, write_study
from tests.export.names import CONTROLS, MARKUP, NAMES, named_pairs
from tests.export.studies import families_study

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


HOSTILE = '"></title></svg><img src=x onerror=alert(1)>'
X = named_pairs()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")  # .ci/run installs it, and allows no such skip
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        launched = playwright.chromium.launch(
            executable_path=chromium, args=OFFLINE, chromium_sandbox=not is_root
        )
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open the report on a phone's screen, where it must fit and cause no request or message."""
    address, events = (tmp_path / "report.html").as_uri(), []
    page = browser.new_page(viewport={"width": 400, "height": 800}, offline=True)
    for event in ("console", "dialog", "pageerror"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: events.append(request.url))

    def open_report():
        page.goto(address)
        assert page.locator("script:not(#genes)").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield open_report
    assert events == [address]


@pytest.fixture(scope="module")
def model():
    return CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X)


def test_the_report_in_chromium(tmp_path, model, visit):
    write_results(model, X, tmp_path, source="<b>.csv", notes=[HOSTILE], warnings=[HOSTILE])
    page = visit()
    assert page.inner_text("h1") == "<b>.csv"
    assert page.inner_text(".warning") == HOSTILE
    names = page.locator("#clusters td:nth-child(3)").all_text_contents()
    assert sorted(names) == sorted(CONTROLS.get(name, name) for name in NAMES)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 1000)") == [True] * 3

    page.fill("#search", "<SCRIPT>")
    (members,) = page.locator(".members:visible").all_inner_texts()
    assert members.startswith("<script>alert(1)</script>, copy")
    assert page.inner_text("#found") == f"1 of {len(NAMES)} clusters"
    page.fill("#search", "")
    assert page.locator("#clusters tbody tr:visible").count() == len(NAMES)


def test_names_stay_text_in_a_study(tmp_path, model, visit):
    traits = pd.DataFrame({HOSTILE: X["copy0"], MARKUP[0]: np.resize([*MARKUP, HOSTILE], len(X))})
    sets, symbols = {HOSTILE: [NAMES[0], "copy0"]}, {"copy0": MARKUP[1]}
    write_study(model, X, tmp_path, traits=traits, gene_sets=sets, gene_names=symbols)
    page = visit()
    assert page.locator(".card").count() == len(NAMES)
    assert page.locator("#traits title").first.text_content().startswith(f"{HOSTILE}: r = 1.00")
    page.locator("#traits a").first.click()
    assert page.locator(".card[open] .sets td").first.inner_text() == HOSTILE
    page.fill("#search", "</SCRIPT>")
    assert page.locator("#results td:first-child").all_inner_texts() == [MARKUP[0]]


def test_search_families_and_downloads(tmp_path, visit):
    data, traits = families_study()
    model = CoreModules().fit(data)
    write_study(model, data, tmp_path, traits=traits, gene_names={"g0": "Lep", "g119": "Alone"})
    page, family, module = visit(), model.families().labels[0], model.labels_[0]
    assert page.get_attribute("main > section", "id") == "samples"
    assert not {"τ", "ξ", "edges", "variables"} & set(page.inner_text("body").split())
    assert page.locator("#cards > .card").count() == 2
    assert page.locator(".card .card:visible").count() == 0

    page.fill("#search", "lep, ALONE")
    first, second = page.locator("#results tbody tr").all_inner_texts()
    kme = model.variables()["membership"][0]
    assert first.startswith("Lep (g0)")
    assert first.endswith(f"kME {kme:.2f}")
    assert second.startswith("Alone (g119)\tnone\tnone: ")
    page.locator("#results a").nth(1).click()
    assert page.locator(f"#family-{family} .card:visible").count() == 2
    page.click(f"#cluster-{module} > .genes summary")
    genes = page.inner_text(f"#cluster-{module} > .genes p").split(", ")
    assert set(genes) == {*model.summary()["members"][module], "Lep"} - {"g0"}

    page.select_option("#colour-by", "sex")
    assert all("sex" in text for text in page.locator("#samples svg:visible").all_text_contents())
    assert page.locator("svg").count() == page.locator("figure button").count()
    for where, name, words in [
        ("#samples figure:visible", "samples-1.svg", {"sex", "F", "M"}),
        ("#traits", "families-and-traits.svg", {"correlation", "weight"}),
        ("#relations", "tree-of-modules.svg", {"family", "3 modules"}),
        (f"#cluster-{module}", f"cluster-{module}-figure-1.svg", {"z-score", "eigengene"}),
    ]:
        with page.expect_download() as started:
            page.locator(f"{where} button").first.click()
        assert started.value.suggested_filename == name
        picture = ElementTree.parse(started.value.path())
        assert words <= {node.text for node in picture.iter("{http://www.w3.org/2000/svg}text")}
