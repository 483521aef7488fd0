import re
from pathlib import Path

import pytest

import pyg_planetoid
from benchmarks import datasets
from tests.graphs import planted

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)])
def test_code_runs(page, real_data, tmp_path, monkeypatch):
    """A page's blocks share one namespace, in which ``data`` is a small graph.

    It has five classes, so that code that takes three for granted fails here as it would on Cora.
    """
    if 'Planetoid("data"' in PAGES[page]:
        real_data("Cora")
        (tmp_path / "data").symlink_to(datasets.location("Cora").parent.resolve())
    monkeypatch.chdir(tmp_path)
    namespace = {"data": planted(num_classes=5)}
    for number, block in enumerate(code_of(page), start=1):
        exec(compile(block, f"{page}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    links = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]*)?\)", PAGES[page])
    assert [link for link in links if not (folder / link).exists()] == []


def test_every_public_name_imports_and_is_in_the_reference():
    for name in pyg_planetoid.__all__:
        assert getattr(pyg_planetoid, name).__name__ == name
        assert f"`{name}" in PAGES["reference.md"]
