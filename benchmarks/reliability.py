"""Worst cases, estimates and calibration: ``python -m benchmarks.reliability [TABLE ...]``.

Odd draws have their validation labels merged into the training labels.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import mean
from typing import Any

import torch
from torch_geometric.data import Data

from benchmarks.datasets import CITATION, load
from benchmarks.generated import blocks, chain, lattice, merged
from benchmarks.harness import report
from benchmarks.suite import Outcome, outcome

T, G = "planetoid-t", "planetoid-g"
CASES: dict[str, tuple[Callable[[int], Data], str, str]] = {
    "useless features": (partial(blocks, signal=0), T, G),
    "weak words, weak blocks": (partial(blocks, signal=0.05, words=True, homophily=0.65), T, G),
    "chain": (chain, G, "relational"),
    "grid": (lattice, G, "relational"),
    "block model": (blocks, G, "relational"),
    "unequal classes, equal labels": (
        partial(blocks, signal=0.3, shares=(8, 1.5, 0.5), homophily=0.6, per_class=15),
        "auto",
        T,
    ),
}


def worst_cases(draws: int) -> list[dict[str, Any]]:
    rows = []
    for title, (make, name, other) in CASES.items():
        graphs = [merged(make(seed)) if seed % 2 else make(seed) for seed in range(draws)]
        ours, theirs = ([outcome(method, data) for data in graphs] for method in (name, other))
        leads = [a.accuracy - b.accuracy for a, b in zip(ours, theirs, strict=True)]
        rows.append(
            {
                "graph": title,
                "method": f"{name} against {other}",
                "accuracy": f"{mean(one.accuracy for one in ours):.1f}",
                "mean lead": f"{mean(leads):.1f}",
                "worst lead": f"{min(leads):.1f}",
            }
            | _coverage(ours)
        )
    return rows


def calibration(draws: int) -> list[dict[str, Any]]:
    """``auto`` with no validation set, on all nodes without a label."""
    rows = []
    for per_class in (3, 20):
        row, everything = {"labels a class": per_class}, []
        for name in CITATION:
            found = [outcome("auto", _drawn(load(name), per_class, seed)) for seed in range(draws)]
            row[name] = f"{mean(one.calibration for one in found):.1f}"
            everything += found
        rows.append(row | _coverage(everything))
    return rows


def _coverage(outcomes: list[Outcome]) -> dict[str, Any]:
    misses = [one.miss for one in outcomes]
    return {
        "interval holds": f"{misses.count(0)} of {len(misses)}",
        "worst miss": f"{max(misses):.1f}",
    }


def _drawn(data: Data, per_class: int, seed: int) -> Data:
    order = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(seed))
    picked = torch.cat([order[data.y[order] == label][:per_class] for label in data.y.unique()])
    train = torch.zeros_like(data.train_mask).index_fill(0, picked, True)
    return Data(data.x, data.edge_index, y=data.y, train_mask=train, test_mask=~train)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (worst_cases, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--draws", type=int, default=20)
    args = parser.parse_args()
    for table in args.tables:
        report(f"reliability_{table}", tables[table](args.draws))
