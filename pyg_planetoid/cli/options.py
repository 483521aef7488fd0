"""The options that commands share. Like ``main``, this imports nothing that is slow."""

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


encoding = click.option(
    "--encoding", default="utf-8", metavar="NAME", help="Encoding of text files."
)

graph = _together(
    click.option("--edges", type=FILE, help="Edge list (text or Parquet), GraphML or .npz."),
    click.option("--labels", type=FILE, help="Table of node names and known classes."),
    click.option(
        "--features", type=FILE, help="Table of node names and numbers, categories, text."
    ),
    click.option("--label-column", metavar="NAME", help="The column of classes."),
    click.option("--multi-label", is_flag=True, help="Allow several classes for a node."),
    click.option("--directed", is_flag=True, help="Keep the direction of edges."),
    click.option("--weight-column", metavar="NAME", help="The column of edge weights."),
    click.option("--no-weights", is_flag=True, help="Ignore edge weights."),
    click.option(
        "--column-type",
        "column_types",
        multiple=True,
        metavar="NAME=KIND",
        callback=_pairs,
        help="Read a feature column as number, category or text, or ignore it. Repeatable.",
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
