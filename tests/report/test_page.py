import re

import pytest
import torch
from sklearn import metrics

from pyg_planetoid import History, read_graph
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.labelling.explain import Explainer
from pyg_planetoid.labelling.view import View
from pyg_planetoid.report import payload
from pyg_planetoid.report.page import render_report
from pyg_planetoid.report.result import Result
from pyg_planetoid.selection.estimate import HeldOut
from tests.files import labels_by_name, write_rows
from tests.graphs import planted

pytestmark = pytest.mark.xdist_group("browser")
MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
FORMULA = '=HYPERLINK("a, b")'


def result_of(data, classes, held=20, history=None, is_test=True, change=None, notes=()):
    """A model that is mostly right, and whose first ``held`` labels were held out."""
    data.val_mask, data.class_names = None, classes
    data.node_names = [f"Zoë {node:03}" for node in range(data.num_nodes)]
    truth = data.y.float() if data.y.dim() == 2 else torch.eye(len(classes))[data.y]
    logits = 3 * truth + torch.randn(truth.shape, generator=torch.Generator().manual_seed(0))
    chances = (3 * logits - 5).sigmoid() if data.y.dim() == 2 else logits.softmax(dim=1)
    held_out = HeldOut(Labels(torch.arange(held), data.y[:held]), chances[:held]) if held else None
    if change:
        change(data)
    return Result(
        View(data), "planetoid-t", chances, history or History(), held_out, is_test, notes
    )


@pytest.fixture(scope="module")
def data():
    return planted(120, homophily=1, signal=0.6)


@pytest.fixture(scope="module")
def result(data):
    """Node 7 has a wrong label, two nodes have awkward names, and node 119 has nothing."""

    def change(data):
        data.y = data.y.index_fill(0, torch.tensor(7), 0)
        data.node_names[50], data.node_names[51], data.x[119] = MARKUP, FORMULA, 0
        data.edge_index = data.edge_index[:, (data.edge_index != 119).all(dim=0)]

    history = History({"loss": [(0, 2.0), (5, 1.5), (10, 1.0)]}, {"l2": 1 / 3})
    return result_of(data, ["red", "green", "<b>blue</b>"], 20, history, True, change, [MARKUP])


@pytest.fixture(scope="module")
def html(result):
    return render_report(result, MARKUP)


def choose(page, name):
    page.fill("#search", name)
    page.press("#search", "Enter")
    page.wait_for_function(
        "name => document.querySelector('#panel h2')?.innerText === name", arg=name
    )


def cells(page, table):
    rows = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.eval_on_selector_all(f"{table} tr", rows)


def test_the_panel_says_what_explain_says_and_names_stay_text(show, html, result, data):
    page = show(html)
    choose(page, MARKUP)
    why = Explainer(result.view, result.probabilities, result.method)(
        torch.tensor([50]).numpy(), 5
    )[0]
    signed = [[word.text, f"{word.weight:+.2f}".replace("-", "−")] for word in why.features]
    assert cells(page, "#features") == signed != []
    shown = page.locator("#labels td > .node").all_inner_texts()
    assert shown == [label.name for label in why.labels[:4]] != []
    assert cells(page, "#chances")[0] == ["<b>blue</b>", f"{why.probabilities.max():.0%}"]
    words = data.x[50].nonzero()[:, 0].tolist()
    assert cells(page, "#columns") == [["feature", ", ".join(map(str, words))]]
    source, target = data.edge_index
    linked = {data.node_names[node] for node in target[source == 50]}
    assert {row[0] for row in cells(page, "#neighbours")} == linked
    assert page.evaluate("[window.ran ?? 0, document.querySelectorAll('img, b').length]") == [0, 0]

    choose(page, "Zoë 119")
    assert "There is no evidence" in page.inner_text("#panel")
    page.fill("#search", "zoe 11")
    assert page.inner_text("#found").startswith("10 found")


def test_the_headline_agrees_with_the_tables(show, html):
    page = show(html)
    matrix = torch.tensor(
        [[int(n or 0) for n in row[1:]] for row in cells(page, "#confusion tbody")]
    )
    expected = [f"{count / 20:.1%}" for count in (matrix.trace(), matrix.sum(dim=1).max())]
    assert page.locator("dd").all_inner_texts()[:2] == expected
    rows = cells(page, "#classes tbody")
    assert [row[1] for row in rows] == ["11", "9", "10"]
    assert sum(int(row[2]) for row in rows) == 90
    assert sum(int(row[2].split()[0]) for row in cells(page, "#pairs tbody")) == 20 - matrix.trace()
    assert cells(page, "#doubts tbody")[0][:3] == ["Zoë 007", "red", "green"]
    assert "Penalty on large weights: 0.333" in page.inner_text("#fit")
    assert page.get_attribute("#fit polyline", "points") == "0.0,0.0 50.0,50.0 100.0,100.0"


def test_labelling_by_keyboard_gives_a_label_file(show, html, data, tmp_path):
    page = show(html)
    first, second = page.locator("#suggested .node").all_inner_texts()[:2]
    press, write = page.keyboard.press, page.keyboard.type
    for _ in range(2):  # the map, and the search
        press("Tab")
    write("=hyper")
    press("Enter")
    page.wait_for_selector("#panel input")
    press("Tab")
    write("red")
    press("Escape")
    assert page.evaluate("document.activeElement.id") == "search"
    for _ in range(4):  # what was found, the legend, the first node, and its label
        press("Tab")
    write("GREEN\nteal, dark\n")
    assert "3 labelled" in page.inner_text("#answered")
    assert "New classes: teal, dark" in page.inner_text("#answered")

    page = show(html)  # A reload loses nothing.
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as download:
            page.press("#download", "Enter")
        download.value.save_as(tmp_path / "new.csv")
    else:  # Playwright hears of no download in a stock Firefox, so the file is caught on its way.
        page.evaluate("() => { URL.createObjectURL = (file) => (window.file = file); }")
        page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {}; }")
        page.press("#download", "Enter")
        (tmp_path / "new.csv").write_text(page.evaluate("window.file.text()"), "utf-8")
    assert "\n\"'=HYPER" in (tmp_path / "new.csv").read_text("utf-8")
    pairs = [("source", "target"), *((name, "hub") for name in data.node_names)]
    data = read_graph(write_rows(tmp_path / "edges.csv", pairs), labels=tmp_path / "new.csv")
    assert labels_by_name(data) == {FORMULA: "red", first: "green", second: "teal, dark"}


def test_the_map_has_colours_tips_and_opens_the_panel(show, html):
    page = show(html)
    page.click("#legend [data-class='0']")
    x, y = page.evaluate("""() => {
        const canvas = document.querySelector("canvas"), { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        const isBlue = (_, i) => i % 4 === 0 && data[i + 2] > data[i] + 120 && data[i + 3] > 170;
        const at = data.findIndex(isBlue) / 4, scale = width / canvas.clientWidth;
        return [(at % width) / scale, at / width / scale + 4];
    }""")  # The first class is drawn in blue.
    page.hover("canvas", position={"x": x, "y": y})
    name, label = page.inner_text("#tip").split("\n")
    assert re.fullmatch(r"red, (known|\d+%)", label)
    page.click("canvas", position={"x": x, "y": y})
    assert page.inner_text("#panel h2") == name
    page.press("canvas", "+")
    page.click("#reset")
    assert page.is_hidden("#reset")


def test_two_classes_have_a_threshold_to_move(show):
    data = planted(300, 2)
    data.y = (torch.arange(300) % 6 == 0).long()
    result = result_of(data, ["fair", "fraud"], held=120)
    page, y, p = show(result), data.y[:120], result.probabilities[:, 1]
    assert page.inner_text("dd") == f"{metrics.roc_auc_score(y, p[:120]):.1%}"
    seen = set()
    for key in ("Shift", "Home", "ArrowRight", "End"):
        page.press("#cut", key)
        _, precision, recall, taken = page.locator("#at-cut strong").all_inner_texts()
        count = {"Shift": int((p[:120] > 0.5).sum()), "Home": 1, "ArrowRight": 2, "End": 120}[key]
        chosen = p >= p[:120].topk(count).values[-1]
        assert precision == f"{metrics.precision_score(y, chosen[:120]):.1%}"
        assert recall == f"{metrics.recall_score(y, chosen[:120]):.1%}"
        assert int(taken) == chosen[~data.train_mask].sum()
        seen.add(page.get_attribute("#marker", "d"))
    assert len(seen) == 4
    page.click("[data-more='1']")
    best = p.masked_fill(data.train_mask, 0).topk(20).indices
    assert [row[0] for row in cells(page, "#likeliest")] == [data.node_names[n] for n in best]


def test_many_classes_stay_readable_on_a_phone_and_on_paper(show):
    data = planted(420, 42)
    data.train_mask = torch.arange(420) < 100
    result = result_of(data, [f"department of things number {c}" for c in range(45)], held=100)
    result.probabilities[:, 42:] = 0
    page = show(result)
    assert len(cells(page, "#classes tbody")) == page.locator("#legend button").count() == 42
    assert (page.locator("#confusion").count(), len(cells(page, "#pairs tbody"))) == (0, 12)
    assert "42 of the 42 classes rest on fewer than 5" in page.inner_text("#thin")
    for falling in (True, False):
        page.press("#classes th:nth-child(6) button", "Enter")
        recalls = [float(row[5][:-1]) for row in cells(page, "#classes tbody")]
        assert recalls == sorted(recalls, reverse=falling) != recalls[::-1]

    page.set_viewport_size({"width": 360, "height": 700})
    choose(page, "Zoë 200")
    wide = """selector => [...document.querySelectorAll(selector)]
        .filter(part => part.scrollWidth > part.clientWidth + 1).length"""
    assert page.evaluate(wide, "html, #panel, #suggested .scroll, #pairs .scroll") == 0
    if page.context.browser.browser_type.name == "chromium":
        page.set_viewport_size({"width": 700, "height": 1000})
        page.emulate_media(media="print", color_scheme="dark")
        assert page.evaluate(wide, "html, .scroll") == 0
        assert page.evaluate(wide.replace("Width", "Height"), ".scroll") == 0
        keys = "body => ['color', 'printColorAdjust'].map(key => getComputedStyle(body)[key])"
        style = page.eval_on_selector("body", keys)
        assert style == ["rgb(27, 34, 48)", "exact"]


def test_multi_label_and_untested(show):
    data = planted(90)
    data.y = torch.tensor([[1, 0, 1], [0, 1, 1], [0, 0, 1]])[data.y]
    page = show(result_of(data, ["a", "b", "c"], held=0))
    assert page.inner_text("dd") == "Untested"
    assert [row[1] for row in cells(page, "#classes tbody")] == ["10", "10", "30"]
    assert page.inner_text("#legend [data-class='2'] span:nth-child(2)") == "30"
    choose(page, "Zoë 003")
    assert page.inner_text("#panel p").split() == ["a", "c", "known"]
    assert "a; c, known" in page.inner_text("#neighbours")


@pytest.mark.parametrize("room", [10**6, 1])
def test_search_finds_what_the_map_and_the_evidence_leave_out(show, monkeypatch, room):
    monkeypatch.setattr(payload, "MAX_POINTS", 100)
    monkeypatch.setattr(payload, "BLOCK", 100)
    monkeypatch.setattr(payload, "MAX_BYTES", room)
    result = result_of(planted(300), ["a", "b", "c"])
    page, explained = show(result), []
    for node in range(200, 212):
        choose(page, f"Zoë {node}")
        assert page.inner_text("#panel p .class") == "abc"[result.probabilities[node].argmax()]
        explained.append("no room" not in page.inner_text("#panel"))
        assert all(row[0].startswith("Zoë") for row in cells(page, "#neighbours"))
    assert all(explained) == (room > 1)
    assert any(explained)


def test_a_reweighted_headline_is_the_sum_of_recall_times_share(show):
    data = planted(600)
    data.y[60:] = torch.where(torch.arange(540) % 10 < 8, 0, data.y[60:])
    data.train_mask = torch.arange(600) < 60
    page = show(result_of(data, ["a", "b", "c"], held=60, is_test=False))
    figures = [[float(row[at][:-1]) for at in (5, 7)] for row in cells(page, "#classes tbody")]
    accuracy, majority = (float(text[:-1]) for text in page.locator("dd").all_inner_texts()[:2])
    assert accuracy == pytest.approx(
        sum(recall * share for recall, share in figures) / 100, abs=0.2
    )
    assert majority == figures[0][1] > 70


def test_a_typed_graph_shows_its_labelled_nodes_with_their_cells(show, tmp_path):
    pairs = [("user", "shop"), *((f"u{n}", f"s{n % 2}") for n in range(12))]
    users = [("user", "bio", "team")]
    users += [(f"u{n}", f"Likes <i>tea</i>, No. {n}", "ab"[n % 2] * (n < 6)) for n in range(12)]
    edges = {("user", "shop"): write_rows(tmp_path / "e.csv", pairs)}
    data = read_graph(
        edges, features=write_rows(tmp_path / "u.csv", users), label_column="team", cells=True
    )
    chances = 0.8 * torch.eye(2)[torch.arange(12) % 2] + 0.1
    page = show(Result(View(data), "auto", chances, History()))
    page.fill("#search", "s1")
    assert page.inner_text("#found") == "0 found"
    choose(page, "u9")
    assert cells(page, "#columns") == [["bio", "Likes <i>tea</i>, No. 9"]]
    assert cells(page, "#neighbours") == [["shop s1", ""]]
    assert "by way of shop s1" in page.inner_text("#labels")
