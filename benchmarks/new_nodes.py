"""Labelling nodes that came after the fit: ``python -m benchmarks.new_nodes [accuracy] [speed]``.

``PUBLISHED_ROOT`` holds the Facebook pages.
"""

import argparse
from functools import partial
from statistics import mean
from typing import Any

import torch
from torch_geometric.data import Data

from benchmarks.datasets import CITATION, load
from benchmarks.generated import blocks
from benchmarks.harness import median_time, report
from benchmarks.labelling import load as load_pages
from benchmarks.suite import headline, with_split
from pyg_planetoid import build_model, fit, predict

GRAPHS = (*CITATION, "dblp", "tolokers", "facebook")


def reordered(data: Data, order: torch.Tensor) -> Data:
    """The graph of the nodes ``order``, in that order."""
    x, data = data.x.to_sparse_coo().index_select(0, order), data.clone()
    del data.x
    return data.subgraph(order).update({"x": x})


def accuracy(methods: list[str], seeds: int) -> list[dict[str, Any]]:
    """On a fifth of the nodes, all unlabelled, which the saved model never saw."""
    rows = []
    for name in GRAPHS:
        data, row = _labelled(name), {"graph": name}
        for method in methods:
            saved, retrained = zip(
                *(_both(method, data, seed) for seed in range(seeds)), strict=True
            )
            row |= {
                f"{method}, saved": f"{mean(saved):.1f}",
                f"{method}, refitted": f"{mean(retrained):.1f}",
            }
        rows.append(row)
    return rows


def speed(methods: list[str], seeds: int) -> list[dict[str, Any]]:
    """A thousand nodes join a block model of a million, with 4 million edges and 16 features."""
    grown = blocks(0, 0.3, num_nodes=1_001_000, per_class=250)
    order = torch.randperm(grown.num_nodes)
    grown = grown.subgraph(order[grown.test_mask[order].byte().argsort(stable=True)])
    old, rows = grown.subgraph(torch.arange(1_000_000)), []
    for method in methods:
        model = build_model(method, old)
        seconds = fit(model, old, seed=0).seconds
        adding = median_time(partial(predict, model, grown), 3)
        rows.append(
            {"method": method, "fit, s": seconds, "predict, s": adding, "ratio": seconds / adding}
        )
    return rows


def _labelled(name: str) -> Data:
    if name != "facebook":
        return with_split(load(name), 0)
    data = load_pages(name)
    rank = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(0))
    masks = {"train_mask": rank < 200, "val_mask": (rank >= 200) & (rank < 400)}
    return Data(data.x, data.edge_index, y=data.y, **masks)


def _both(method: str, data: Data, seed: int) -> tuple[float, float]:
    order = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(seed))
    order = order[(~data.train_mask & ~data.val_mask)[order].byte().argsort(stable=True)]
    count, grown, scores = data.num_nodes * 4 // 5, reordered(data, order), []
    for seen in (reordered(data, order[:count]), grown):
        model = build_model(method, seen)
        fit(model, seen, seed=seed)
        scores.append(headline(predict(model, grown)[count:], grown.y[count:]))
    return scores[0], scores[1]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (accuracy, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--methods", nargs="+", default=["auto", "planetoid-t"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for table in args.tables:
        report(f"new_nodes_{table}", tables[table](args.methods, args.seeds))
