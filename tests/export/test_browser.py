import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from gpucore import CoreClustering
from gpucore.export import write_results
from tests.export.names import CONTROLS, NAMES, named_pairs

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def test_the_report_in_chromium(tmp_path):
    X, hostile = named_pairs(), "</title><img src=x onerror=alert(1)>"
    model = CoreClustering(min_cluster_size=2, min_coherence=0.9).fit(X)
    write_results(model, X, tmp_path, source="<b>.csv", notes=[hostile], warnings=[hostile])
    address, events = (tmp_path / "report.html").as_uri(), []
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")  # .ci/run installs it, and allows no such skip

    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=chromium, args=OFFLINE, chromium_sandbox=not is_root
        )
        page = browser.new_page(viewport={"width": 400, "height": 800}, offline=True)
        for event in ("console", "dialog", "pageerror"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address)

        assert page.inner_text("h1") == "<b>.csv"
        assert page.inner_text(".warning") == hostile
        names = page.locator("#clusters td:nth-child(3)").all_text_contents()
        assert sorted(names) == sorted(CONTROLS.get(name, name) for name in NAMES)
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 1000)") == [True] * 3
        assert page.evaluate("document.scripts.length") == 1
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        page.fill("#search", "<SCRIPT>")
        (members,) = page.locator(".members:visible").all_inner_texts()
        assert members.startswith("<script>alert(1)</script>, copy")
        assert page.inner_text("#found") == f"1 of {len(NAMES)} clusters"
        page.fill("#search", "")
        assert page.locator("#clusters tbody tr:visible").count() == len(NAMES)
        browser.close()
    assert events == [address]
