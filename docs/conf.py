"""Sphinx's settings. ``make docs`` builds the manual and the reference into build/docs."""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent))

import pyg_planetoid  # noqa: E402
from docs.api_pages import write_pages  # noqa: E402

project = "pyg-planetoid"
author = "The pyg-planetoid contributors"
copyright = f"2027, {author}"
release = pyg_planetoid.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
]
html_theme = "furo"
myst_heading_anchors = 4
autosummary_generate = False  # write_pages does that
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_ivar = True
add_module_names = False


def front_page(app, name, source):
    """Puts the README at the top of index.md, with its links as seen from this folder."""
    if name == "index":
        readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
        readme = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
        source[0] = f"{readme}\n{source[0]}"


def setup(app):
    write_pages(DOCS / "api")
    app.connect("source-read", front_page)
