"""The docstrings that the reference is built from: every argument described, every example run."""

import doctest
import inspect
import re
import typing

import pytest
from matplotlib import pyplot

import pyg_planetoid
from docs.api_pages import shown_methods

every_name = pytest.mark.parametrize("name", pyg_planetoid.__all__)


def section(thing, title):
    """The indented lines under a Google-style heading."""
    text = inspect.cleandoc(thing.__doc__ or "") + "\n"
    found = re.search(rf"^{title}:\n((?:    .*\n|\n)*)", text, re.MULTILINE)
    return found[1] if found else ""


def described(thing, title):
    return set(re.findall(r"^    \**(\w+):\s+\S", section(thing, title), re.MULTILINE))


def arguments(thing):
    if typing.is_typeddict(thing):
        return set(thing.__annotations__)
    return set(inspect.signature(thing).parameters) - {"self"}


def documented(name):
    """The public object and its methods in the reference, by their dotted names."""
    thing = getattr(pyg_planetoid, name)
    return {name: thing} | {f"{name}.{key}": value for key, value in shown_methods(thing).items()}


@every_name
def test_every_argument_is_described(name):
    for where, thing in documented(name).items():
        assert thing.__doc__, f"{where} has no docstring"
        is_record = typing.is_typeddict(thing) or hasattr(thing, "__match_args__")
        fields = described(thing, "Attributes") if is_record else set()
        assert arguments(thing) - fields <= described(thing, "Args"), where
        assert described(thing, "Args") <= arguments(thing), where


@every_name
def test_example_runs(name, tmp_path, monkeypatch):
    assert ">>> " in section(getattr(pyg_planetoid, name), "Example")
    monkeypatch.chdir(tmp_path)
    runner, report = doctest.DocTestRunner(verbose=False), []
    for where, thing in documented(name).items():
        example = doctest.DocTestParser().get_doctest(thing.__doc__ or "", {}, where, None, None)
        runner.run(example, out=report.append)
    pyplot.close("all")
    assert runner.tries and not runner.failures, "".join(report)
