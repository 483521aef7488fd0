import shutil

import pytest
import torch

from pyg_planetoid import History
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.report import page as report
from pyg_planetoid.report.result import HeldOut, Result
from tests.graphs import planted

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture(scope="module")
def result():
    """Node 7 has a wrong label, and node 50, whose name is markup, is the least certain."""
    data = planted(120, homophily=1)
    data.node_names = [MARKUP if node == 50 else f"Zoë {node:03}" for node in range(120)]
    data.class_names = ["red", "green", "<b>blue</b>"]
    probabilities = 0.85 * torch.eye(3)[data.y] + 0.05
    probabilities[50] = torch.tensor([0.0, 0.49, 0.51])
    known = Labels(torch.arange(30), data.y[:30].index_fill(0, torch.tensor(7), 0))
    held_out = HeldOut(known[torch.arange(10)], probabilities[:10])
    chosen = {"steps": 10, "smoothing": {"hops": 2, "label_weight": 1 / 3}}
    history = History({"loss": [(0, 2.0), (5, 1.5), (10, 1.0)]}, chosen)
    return Result(data, "planetoid-t", known, probabilities, data.x, history, held_out, [MARKUP])


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    programs = map(shutil.which, ["chromium", "google-chrome"])
    if (program := next(filter(None, programs), None)) is None:
        pytest.skip("no Chromium")
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(report.render_report(result, MARKUP), encoding="utf-8")
    with playwright.sync_playwright() as driver:
        tab, errors, requests = driver.chromium.launch(executable_path=program).new_page(), [], []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        yield tab
        assert (errors, requests) == ([], [path.as_uri()])


def test_names_stay_text(page):
    assert page.inner_text("#uncertain .node") == MARKUP
    assert page.inner_text("#legend [data-class='2'] .class") == "<b>blue</b>"
    page.click("#uncertain .node")
    assert page.inner_text("#tip") == f"{MARKUP}\n<b>blue</b>, 51%"
    assert page.evaluate("[window.ran ?? 0, document.querySelectorAll('img, b').length]") == [0, 0]


def test_settings_are_spelled_out(page):
    assert "steps = 10, smoothing (hops = 2, label weight = 0.3333)." in page.inner_text("#curves")


def test_search(page):
    page.fill("#search", "zoe 11")
    assert page.inner_text("#found").startswith("10 found")
    page.click("#found button >> text=Zoë 112")
    assert page.inner_text("#tip") == "Zoë 112\ngreen, 90%"


def test_a_point_has_its_colour_and_its_name_on_hover(page):
    page.fill("#search", "")
    x, y = page.evaluate("place(99)")
    page.hover("canvas", position={"x": x, "y": y})
    assert page.inner_text("#tip").endswith(("red, 90%", "red, known"))
    pixel = page.evaluate("[...canvas.getContext('2d').getImageData(...place(99), 1, 1).data]")
    assert pixel[2] > pixel[1] > pixel[0]  # The first class is drawn in blue.
    page.dblclick("canvas", position={"x": 0, "y": 0})
    assert page.evaluate("place(99)") == pytest.approx([2 * x, 2 * y], abs=2)
    page.click("#reset")


def test_scores_doubts_and_curves(page):
    assert page.inner_text("dd") == "90.0%"
    cells = page.locator("#confusion td").all_inner_texts()
    assert cells == ["4", "1", "", "", "2", "", "", "", "3"]
    assert page.locator("#doubts .node").all_inner_texts() == ["Zoë 007"]
    assert page.get_attribute("polyline", "points") == "0.0,0.0 50.0,50.0 100.0,100.0"


def test_a_large_graph_is_sampled_but_keeps_the_listed_nodes(result, monkeypatch):
    monkeypatch.setattr(report, "MAX_POINTS", 40)
    html = report.render_report(result, "large")
    assert "a sample of 40 nodes" in html
    assert "window.ran" in html.partition('id="data"')[2]
