"""Fitting and predicting beside PyG's GCN: ``python -m benchmarks.recipe_speed``."""

import argparse
import math
from functools import partial
from statistics import median
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import NormalizeFeatures
from torch_geometric.utils import k_hop_subgraph

from benchmarks import peers
from benchmarks.datasets import CITATION, load
from benchmarks.harness import median_time, report, timed
from pyg_planetoid import build_model, fit
from pyg_planetoid.nn import stepper


def fit_times(data: Data) -> dict[str, Any]:
    """Seconds. The GCN is scored once, at the end, where PyG's example does so every epoch."""
    row: dict[str, Any] = {}
    for kind in "TI":
        model = build_model(f"planetoid-{kind.lower()}", data)
        fit(model, data, steps=5)
        row[kind] = median(timed(partial(fit, model, data, seed=seed)) for seed in range(5))
    if data.x.is_cuda:
        with mock.patch.object(stepper, "_WARM_UP", math.inf):
            row["I without CUDA graphs"] = median_time(partial(fit, model, data, seed=0), 1)
    forms = {
        "GCN example": (data.x, 0.5),
        "GCN, no input dropout": (data.x, 0.0),
        "GCN, sparse features": (data.x.to_sparse(), 0.5),
    }
    for name, (x, dropout) in forms.items():
        train = partial(peers.train_two_layers, data, x, select=False)
        with mock.patch.object(peers.TwoLayers, "input_dropout", dropout):
            row[name] = min(timed(train) for _ in range(2 if x.is_cuda else 1))
    return row


@torch.no_grad()
def predict_times(data: Data, inductive: Any, count: int) -> dict[str, Any]:
    """Milliseconds to label ``count`` test nodes, given their dense features."""
    gcn = peers.TwoLayers(data.num_features, 16, inductive.out_channels, True, False)
    gcn.to(data.x.device).eval()
    batches = data.test_mask.nonzero()[:, 0].split(count)[:50]
    features = [data.x[nodes] for nodes in batches]

    def by_gcn(nodes: Tensor) -> Tensor:
        near, edges, rows, _ = k_hop_subgraph(nodes, 2, data.edge_index, True, data.num_nodes)
        return gcn(data.x[near], edges)[rows]

    ours = median_time(lambda: [inductive(x) for x in features], 15) / len(batches)
    theirs = median_time(lambda: [by_gcn(nodes) for nodes in batches], 7) / len(batches)
    return {"nodes": count, "I, ms": 1e3 * ours, "GCN, ms": 1e3 * theirs, "ratio": theirs / ours}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    fits, predictions = [], []
    for name in CITATION:
        data = NormalizeFeatures()(load(name)).to(device)
        fits.append({"graph": name} | fit_times(data))
        model = build_model("planetoid-i", data)
        fit(model, data, steps=5)
        predictions += [{"graph": name} | predict_times(data, model, n) for n in (1, 1000)]
    report(f"recipe_fit_{device}", fits, device)
    report(f"recipe_predict_{device}", predictions, device)
