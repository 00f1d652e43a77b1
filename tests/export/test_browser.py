import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from gpucore import CoreClustering
from gpucore.export import write_results, write_study
from tests.export.names import CONTROLS, MARKUP, NAMES, named_pairs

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
        assert page.evaluate("document.scripts.length") == 1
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


def test_the_study_in_chromium(tmp_path, model, visit):
    traits = pd.DataFrame({HOSTILE: X["copy0"], MARKUP[0]: np.resize([*MARKUP, HOSTILE], len(X))})
    sets, symbols = {HOSTILE: [NAMES[0], "copy0"]}, {"copy0": MARKUP[1]}
    write_study(model, X, tmp_path, traits=traits, gene_sets=sets, gene_names=symbols)
    page = visit()
    assert page.get_attribute("main > section", "id") == "traits"
    assert page.locator(".grid thead span").all_text_contents()[0] == HOSTILE
    assert page.locator(".grid td").first.inner_text() == "1.00"
    assert page.locator("article").count() == len(NAMES)
    assert page.evaluate(f"[...document.images].every(i => i.naturalWidth == {len(X)})")

    page.locator(".grid a").first.click()
    card = page.locator("article:target")
    assert card.locator(".sets td").first.inner_text() == HOSTILE
    assert set(card.locator(".hubs b").all_inner_texts()) == {f"★ {NAMES[0]}", MARKUP[1]}
    assert f"{HOSTILE}: n = 6" in card.locator("svg title").all_text_contents()
