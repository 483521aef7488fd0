"""The commands and their help. Each imports its work when it runs, so ``--help`` is instant."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from pyg_planetoid import __version__
from pyg_planetoid.cli import options, warm_up
from pyg_planetoid.cli.console import run
from pyg_planetoid.train.method import CHECKPOINT_EVERY, METHODS, RECIPES

_METHOD = click.Choice(list(METHODS), case_sensitive=False)
_SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}


@click.group(context_settings=_SETTINGS)
@click.version_option(__version__, prog_name="pyg-planetoid")
def main() -> None:
    """Labels the nodes of a graph from a few known labels.

    \b
    Start with:
      pyg-planetoid train --edges edges.csv --labels labels.csv --out run
    """
    for stream in (sys.stdout, sys.stderr):  # A pipe may have an encoding that lacks a name.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _out(default: str | None, help: str, **kinds: Any) -> Any:
    return click.option(
        "--out",
        type=click.Path(path_type=Path, **kinds),
        default=default,
        callback=lambda _context, _option, path: path and Path(os.path.expanduser(path)),
        help=help,
    )


@main.command(short_help="Label every node, and write a model and a report.")
@options.graph
@click.option(
    "--model",
    type=_METHOD,
    metavar="NAME",
    help=f"One of {', '.join(METHODS)}. By default auto.",
)
@click.option("--recipe", type=click.Choice(RECIPES), default="default", help="How to train.")
@click.option(
    "--folds",
    type=click.IntRange(0, 4),
    metavar="N",
    help="Estimate by holding out N quarters of the labels in turn, at one more fit each. By "
    "default auto and Planetoid cross-validate within their fit, and the others hold out one.",
)
@options.seed
@_out("run", "Output folder.", file_okay=False)
@click.option(
    "--checkpoint-every",
    type=click.FloatRange(0),
    metavar="SECONDS",
    default=CHECKPOINT_EVERY,
    help="How often a long run notes in its folder how far it has come.",
)
@options.common
def train(**arguments: Any) -> None:
    """Labels every node, and writes predictions.csv, model.safetensors and report.html.

    It trains on all labels, and estimates the accuracy by cross-validation. Labels of one class
    alone give a ranking. If it is interrupted, the same command goes on from where it was.

    \b
    Examples:
      pyg-planetoid train --edges edges.csv --labels labels.csv --out run
      pyg-planetoid train --edges edges.csv --features people.csv --label-column team
      pyg-planetoid train --dataset Cora
    """
    warm_up.start()
    run("train", "train", arguments)


@main.command(short_help="Label new nodes with a saved model, and no training.")
@click.option("--model", type=options.SAVED, required=True, help="Saved model, or a run's folder.")
@options.graph
@_out("new-predictions.csv", "CSV file to write.")
@options.common
def predict(**arguments: Any) -> None:
    """Labels a graph that has grown, or new nodes from their features alone.

    \b
    Give the whole graph, old and new, with the options that train was given:
      pyg-planetoid predict --model run --edges edges.csv --edges new-edges.csv \\
          --features people.csv --features newcomers.csv --labels labels.csv
    A model from train --model planetoid-i needs no edges:
      pyg-planetoid predict --model run --features newcomers.csv --out labelled.csv
    """
    run("predict", "predict", arguments)


@main.command(short_help="Choose the nodes to label next, in a file to fill in.")
@options.graph
@click.option(
    "--model", type=options.SAVED, help="Saved model, or a run's folder, if there is one."
)
@click.option("-k", type=click.IntRange(1), metavar="N", default=20, help="How many nodes.")
@click.option("--find", metavar="CLASS", help="Choose likely members of this class instead.")
@click.option("--type", "kind", metavar="TYPE", help="The type of node, while none has labels.")
@options.seed
@_out(
    None, "CSV file to write. By default to-label-1.csv, or the next free number.", dir_okay=False
)
@options.common
def suggest(**arguments: Any) -> None:
    """Writes the nodes whose labels would help most. It needs no labels to begin with.

    \b
    Fill in the file's column 'label', train, and ask again:
      pyg-planetoid suggest --edges edges.csv
      pyg-planetoid train --edges edges.csv --labels to-label-1.csv --out run
      pyg-planetoid suggest --edges edges.csv --labels to-label-1.csv --model run
    """
    run("labelling", "suggest", arguments)


@main.command(short_help="Say why nodes got their classes.")
@click.argument("nodes", nargs=-1, required=True)
@click.option("--model", type=options.SAVED, default="run", help="Saved model, or a run's folder.")
@options.graph
@click.option("--top", type=click.IntRange(1), metavar="N", default=5, help="Reasons of each kind.")
@options.common
def explain(**arguments: Any) -> None:
    """Gives the probabilities of NODES, and the known labels and features that weigh most.

    \b
    Give the files that train was given:
      pyg-planetoid explain --model run --edges edges.csv --labels labels.csv Ann "Dan Smith"
    """
    run("labelling", "explain", arguments)


@main.command(short_help="Score the methods on one graph.")
@options.graph
@click.option(
    "--models",
    "--model",
    multiple=True,
    metavar="NAMES",
    callback=lambda context, option, values: [
        _METHOD(name.strip(), option, context) for value in values for name in value.split(",")
    ],
    help="Methods, with commas between them. By default, all that suit the graph.",
)
@click.option(
    "--seeds", type=click.IntRange(1), metavar="N", default=3, help="Runs of each method."
)
@options.seed
@_out(None, "Also write the table to this CSV file.", dir_okay=False)
@options.common
def compare(**arguments: Any) -> None:
    """Gives accuracy, macro-F1 and time of the methods, on the same held-out labels.

    For two classes it leads with AUC, average precision and the rare class's recall.

    \b
    Example:
      pyg-planetoid compare --edges edges.csv --labels labels.csv --seeds 5
    """
    run("compare", "compare", arguments)


@main.command(short_help="Write a vector for each node.")
@options.vector_source
@_out(
    "vectors.csv",
    "File to write: .csv, .npy, or word2vec text as .txt, .vec or .w2v.",
    dir_okay=False,
)
@options.common
def embed(**arguments: Any) -> None:
    """Writes a vector for each node, from a graph or from a saved model.

    \b
    Examples:
      pyg-planetoid embed --edges edges.csv --out vectors.txt
      pyg-planetoid embed --model run --out vectors.npy
    """
    run("vectors", "embed", arguments)


@main.command(short_help="List the nodes most like the named ones.")
@click.argument("nodes", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(1), metavar="N", default=10, help="Neighbours for each.")
@click.option("--vectors", type=options.FILE, help="Take the vectors that embed wrote.")
@options.vector_source
@options.common
def neighbors(**arguments: Any) -> None:
    """Lists the nodes whose vectors are most like those of NODES, by cosine.

    \b
    Examples:
      pyg-planetoid neighbors --model run Ann "Dan Smith"
      pyg-planetoid neighbors --vectors vectors.txt -k 5 Ann
    """
    run("neighbors", "neighbors", arguments)
