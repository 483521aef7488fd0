import os
import shutil

import pytest

from pyg_planetoid.report.page import render_report

# Playwright drives a stock Firefox by WebDriver BiDi, which needs a recent one. FIREFOX names it.
BROWSERS = {
    "chromium": (["chromium", "google-chrome"], {}),
    "firefox": ([os.environ.get("FIREFOX", "")], {"channel": "moz-firefox"}),
}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    playwright = pytest.importorskip("playwright.sync_api")
    names, options = BROWSERS[request.param]
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip(f"no {request.param}")
    with playwright.sync_playwright() as driver:
        launched = getattr(driver, request.param).launch(executable_path=program, **options)
        yield launched
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, or a page's text. It must raise no error and ask for nothing."""
    as_it_is = dict.fromkeys(
        ["color_scheme", "reduced_motion", "forced_colors", "contrast"], "null"
    )
    tab, problems, path = browser.new_page(**as_it_is), [], tmp_path / "report.html"
    tab.set_default_timeout(20_000)
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("request", lambda sent: sent.url.startswith(("file", "blob")) or problems.append(sent))

    def opened(page):
        path.write_text(page if isinstance(page, str) else render_report(page, "test"), "utf-8")
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-ready]")
        return tab

    yield opened
    tab.close()
    assert problems == []
