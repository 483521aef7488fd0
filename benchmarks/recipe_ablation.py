"""What each candidate of ``auto``, and each part of the default recipe, is worth.

``python -m benchmarks.recipe_ablation [candidates] [recipe]``

Scores are on labelled nodes outside the training, validation and public test sets. The suite's
graphs use splits that ``benchmarks.suite`` does not.
"""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from functools import cache, partial
from statistics import mean
from typing import Any
from unittest import mock

import torch
from torch_geometric.data import Data

from benchmarks.datasets import CITATION, load
from benchmarks.generated import blocks
from benchmarks.harness import report
from benchmarks.mentions import mention_graph
from benchmarks.suite import outcome, with_split
from pyg_planetoid.auto.candidates import USUAL
from pyg_planetoid.planetoid.default import agreement, recipe, self_training
from pyg_planetoid.propagation import graph_blend

#: Options of ``fit``; under "patch", a module's constant or function and what stands in for it.
PARTS: dict[str, dict[str, Any]] = {
    "the whole recipe": {},
    "no context embedding": {"context_weight": 0},
    "no principal components": {"patch": (recipe, "COMPONENTS", 0)},
    "no label walks": {"label_walk_length": 1},
    "no pseudo-labels": {"teacher_weight": 0},
    "no final smoothing": {"smooth": False},
    "no class shares": {"calibrate": False},
    "edges always trusted": {"use_graph": True},
    "features always trusted": {"patch": (agreement, "_SURE", 1e-9)},
    "smoothing always expected to help": {"patch": (agreement, "_POSSIBLE", 1e9)},
    "one depth for all graphs": {
        "patch": (graph_blend, "depths", lambda _, depths=graph_blend.depths: depths(10.0))
    },
    "one decay for all widths": {"patch": (self_training, "_USUAL_WIDTH", 2**31)},
}


@cache
def _graph(name: str, split: int) -> Data:
    """With the nodes to score as its ``test_mask``."""
    generated: dict[str, Callable[[], Data]] = {
        "mentions": partial(mention_graph, 30_000),
        "useless features": partial(blocks, 0, 0, homophily=0.65),
        "random edges": partial(blocks, 0, 0.5, homophily=0.25, per_class=5),
    }
    if name in generated:
        return generated[name]()
    whole = load(name)
    data = with_split(whole, split)
    scored = ~data.test_mask if name in CITATION else whole.val_mask[:, 5:].any(dim=1)
    return copy(data).update({"test_mask": scored & ~data.train_mask & ~data.val_mask})


def _score(method: str, graph: tuple[str, int], seeds: int, options: dict[str, Any]) -> str:
    with ExitStack() as stack:
        if patch := (options := dict(options)).pop("patch", None):
            stack.enter_context(mock.patch.object(*patch))
        found = [outcome(method, _graph(*graph), seed, **options).score for seed in range(seeds)]
    return f"{mean(found):.1f}"


def candidates(seeds: int) -> list[dict[str, Any]]:
    graphs = [("Cora", 0), ("minesweeper", 2), ("squirrel", 2), ("minesweeper", 7), ("squirrel", 7)]
    others = [name for name in USUAL if name != "planetoid"]
    rows = {"all": others, "planetoid alone": []}
    rows |= {f"no {name}": [other for other in others if other != name] for name in others}
    return [
        {"candidates": title}
        | {f"{g[0]} {g[1]}": _score("auto", g, seeds, {"candidates": names}) for g in graphs}
        for title, names in rows.items()
    ]


def recipe_parts(seeds: int) -> list[dict[str, Any]]:
    names = ("Cora", "CiteSeer", "dblp", "flickr", "mentions", "useless features", "random edges")
    return [
        {"recipe": title}
        | {name: _score("planetoid-t", (name, 2), seeds, options) for name in names}
        for title, options in PARTS.items()
    ]


if __name__ == "__main__":
    tables = {"candidates": candidates, "recipe": recipe_parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    for table in args.tables:
        report(f"ablation_{table}", tables[table](args.seeds))
