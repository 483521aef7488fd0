"""Writes the reference for Sphinx: a page for each name in ``__all__``, and an index by subject."""

import inspect
from pathlib import Path

import pyg_planetoid

# The subpackages under each heading. One that is not listed gets a heading of its own.
SUBJECTS = {
    "Fitting and predicting": ["train", "auto", "runtime"],
    "Planetoid models and losses": ["planetoid", "gnn", "propagation"],
    "Walks and sampling": ["sampler", "loader"],
    "Transforms": ["transforms"],
    "Collective classification": ["collective"],
    "Embeddings": ["embeddings"],
    "Baselines": ["baselines", "selection"],
    "Files and saved models": ["io"],
    "Labelling": ["labelling"],
    "Tables and plots": ["report"],
}
ALWAYS_SHOWN = {"__call__", "embed", "forward"}


def shown_methods(thing):
    """The methods of a class that are for its users, by name.

    These are the ways to call it, and any other public method that this package documents in full:
    it has an ``Args:`` section, or a docstring and no argument. The rest serve ``fit``.
    """

    def shown(name, method):
        if not (getattr(method, "__module__", None) or "").startswith("pyg_planetoid."):
            return False
        if name in ALWAYS_SHOWN:
            return True
        if name.startswith("_") or not method.__doc__:
            return False
        return "Args:" in method.__doc__ or set(inspect.signature(method).parameters) <= {"self"}

    members = inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else []
    return {name: method for name, method in members if shown(name, method)}


def heading(title, line):
    return f"{title}\n{line * len(title)}\n\n"


def page(name):
    thing = getattr(pyg_planetoid, name)
    kind = "class" if inspect.isclass(thing) else "function"
    methods = "".join(f"\n   .. automethod:: {method}\n" for method in shown_methods(thing))
    return (
        f"{heading(name, '=')}.. currentmodule:: pyg_planetoid\n\n.. auto{kind}:: {name}\n{methods}"
    )


def index():
    subject_of = {package: title for title, packages in SUBJECTS.items() for package in packages}
    groups = {title: [] for title in SUBJECTS}
    for name in pyg_planetoid.__all__:
        package = getattr(pyg_planetoid, name).__module__.split(".")[1]
        groups.setdefault(subject_of.get(package, package.capitalize()), []).append(name)
    text = f"{heading('pyg_planetoid', '=')}.. module:: pyg_planetoid\n\n"
    for title, names in groups.items():
        rows = "".join(f"   {name}\n" for name in names)
        text += (
            f"{heading(title, '-')}.. autosummary::\n   :toctree: .\n   :nosignatures:\n\n{rows}\n"
        )
    return text


def write_pages(folder: Path):
    pages = {"index": index()} | {f"pyg_planetoid.{n}": page(n) for n in pyg_planetoid.__all__}
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.rst"):
        stale.unlink()
    for name, text in pages.items():
        (folder / f"{name}.rst").write_text(text, encoding="utf-8")
