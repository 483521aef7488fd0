"""The options that commands share. Like ``main``, this imports nothing that is slow."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

DATASETS = ("Cora", "CiteSeer", "PubMed")
FILE = click.Path(dir_okay=False, path_type=Path)
SAVED = click.Path(path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _pairs(_context: Any, _option: Any, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as NAME=KIND, such as zip=category")
    return {value.rpartition("=")[0]: value.rpartition("=")[2].lower() for value in values}


def _by_type(_context: Any, option: Any, values: tuple[str, ...]) -> dict[Any, list[Path]]:
    """``user:item=buys.csv`` names types, unless a file is called so."""
    found: dict[Any, list[Path]] = {}
    more = "{1,2}" if option.name == "edges" else "{0}"
    for value in values:
        match = re.fullmatch(rf"([^:=/\\]+(?::[^:=/\\]+){more})=(.+)", value)
        if match and not Path(value).exists():
            found.setdefault(tuple(match[1].split(":")), []).append(Path(match[2]))
        else:
            found.setdefault((), []).append(Path(value))
    return found


def _files(name: str, types: str, text: str) -> Callable[[Any], Any]:
    metavar = f"[{types}=]FILE"
    return click.option(name, multiple=True, metavar=metavar, callback=_by_type, help=text)


def _column(name: str, text: str) -> Callable[[Any], Any]:
    return click.option(f"--{name}-column", multiple=True, metavar="NAME", help=text)


encoding = click.option(
    "--encoding", default="utf-8", metavar="NAME", help="Encoding of text files."
)

graph = _together(
    _files("--edges", "TYPE:[RELATION:]TYPE", "Table of edges, or a graph file. Repeatable."),
    _files("--labels", "TYPE", "Table of node names and known classes. Repeatable."),
    _files("--features", "TYPE", "Table of node names and numbers, categories, text. Repeatable."),
    _column("source", "The column where edges start."),
    _column("target", "The column where edges end."),
    _column("weight", "The column of edge weights."),
    _column("relation", "A column whose values are types of edge."),
    _column("node", "The column of names in tables of nodes; 0 for the order of the rows."),
    _column("label", "The column of classes."),
    click.option(
        "--multi-label/--single-label",
        default=None,
        help="Whether a node may have several classes.",
    ),
    click.option(
        "--unknown-label",
        "unknown_labels",
        multiple=True,
        metavar="TEXT",
        callback=lambda context, option, values: values or None,
        help="A label that means unknown, in place of ?, n/a, -1 and the like. Repeatable.",
    ),
    click.option("--directed", is_flag=True, help="Keep the direction of edges."),
    click.option("--no-weights", is_flag=True, help="Ignore edge weights."),
    click.option(
        "--column-type",
        "column_types",
        multiple=True,
        metavar="NAME=KIND",
        callback=_pairs,
        help="Read a feature column as number, category, text, day-first, month-first, "
        "decimal-point or decimal-comma, or ignore it. Repeatable.",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row is a header, where a file leaves that open.",
    ),
    encoding,
    click.option(
        "--dataset",
        type=click.Choice(DATASETS, case_sensitive=False),
        help="A citation benchmark with its public split, in place of files.",
    ),
    click.option(
        "--root",
        type=click.Path(file_okay=False, path_type=Path),
        envvar="PLANETOID_ROOT",
        show_envvar=True,
        default="data/planetoid",
        help="Where the benchmark is, or is downloaded to.",
    ),
)

seed = click.option("--seed", type=int, metavar="N", default=0, help="Fixes every draw.")

common = _together(
    click.option("--device", default="cpu", metavar="NAME", help="cpu, cuda or cuda:N."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object."),
)

vector_source = _together(
    click.option(
        "--model", type=SAVED, help="Take the vectors of a saved model or a run's folder."
    ),
    click.option(
        "--method",
        type=click.Choice(["deepwalk", "glove"], case_sensitive=False),
        default="deepwalk",
        help="How to learn vectors from a graph, with no labels.",
    ),
    click.option(
        "--dimensions", type=click.IntRange(1), metavar="N", default=128, help="Their length."
    ),
    graph,
    seed,
)
