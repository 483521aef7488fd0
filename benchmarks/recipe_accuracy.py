"""Test accuracy of the default recipe: ``python -m benchmarks.recipe_accuracy [TABLE ...]``."""

import argparse
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.transforms import RandomNodeSplit

from benchmarks import peers
from benchmarks.datasets import CITATION, NELL, load
from benchmarks.harness import percent, report
from pyg_planetoid import build_model, fit, predict
from pyg_planetoid.selection.metrics import calibration_error, score

Row = dict[str, Any]


def ours(name: str, data: Data, seen: Callable[[Data], Data] = copy, **options: Any) -> Tensor:
    """Predictions for ``data`` by a model that was trained on ``seen(data)``."""
    training = seen(data)
    model = build_model(name, training, **options.pop("sizes", {}))
    fit(model, training, **options)
    return predict(model, data)


def runs(method: Callable[[Data], Tensor], data: Data, seeds: int) -> list[Tensor]:
    return [_seeded(seed, method, data) for seed in range(seeds)]


def on_test(outs: list[Tensor], data: Data, metric: Callable[..., Tensor] = score) -> str:
    return percent([float(metric(out[data.test_mask], data.y[data.test_mask])) for out in outs])


def without_test_nodes(data: Data) -> Data:
    return data.subgraph(~data.test_mask)


def without_validation(data: Data) -> Data:
    data = copy(data)
    del data.val_mask
    return data


def citation(device: str, seeds: int) -> list[Row]:
    def gcn(data: Data) -> Tensor:
        x = F.normalize(data.x, p=1)
        return peers.train_two_layers(
            peers.with_adjacency(data), x if x.is_cuda else x.to_sparse()
        )[1]

    methods: dict[str, Callable[[Data], Tensor]] = {
        "GCN": gcn,
        "APPNP": peers.train_appnp,
        "auto": partial(ours, "auto"),
        "T": partial(ours, "planetoid-t"),
        "I, test nodes seen unlabelled": partial(ours, "planetoid-i"),
        "I, test nodes removed": partial(ours, "planetoid-i", seen=without_test_nodes),
        "G": partial(ours, "planetoid-g"),
    }
    methods["auto, no validation set"] = partial(ours, "auto", seen=without_validation)
    for kind in "TIG":
        name = f"planetoid-{kind.lower()}"
        methods[f"{kind}, no validation set"] = partial(ours, name, seen=without_validation)
    rows = [{"model": name} for name in methods]
    for graph in CITATION:
        data = load(graph).to(device)
        for row, method in zip(rows, methods.values(), strict=True):
            outs = runs(method, data, seeds)
            row[graph] = on_test(outs, data)
            row[f"{graph} ECE"] = on_test(outs, data, calibration_error)
    return rows


def nell(device: str, seeds: int) -> list[Row]:
    rows = [{"model": "G"}, {"model": "I"}]
    for graph in NELL:
        data = load(graph).to(device)
        for row in rows:
            method = partial(ours, f"planetoid-{row['model'].lower()}")
            row[graph] = on_test(runs(method, data, seeds), data)
    return rows


def featured(device: str, seeds: int) -> list[Row]:
    """T beside GCN and MLP, on other graphs and on changed ones."""
    cora = load("Cora")
    graphs = {name: [load(name)] * seeds for name in ("amazon_photo", "actor")}
    graphs |= {
        f"{name}, random splits": [_resplit(load(name), s) for s in range(5)] for name in CITATION
    }
    graphs["Cora, edges shuffled"] = [_shuffled(cora)] * seeds
    graphs["Cora, one direction of each edge"] = [_one_way(cora)] * seeds
    graphs["Cora, 128 unscaled dense columns"] = [_dense(cora)] * seeds
    methods = {
        "T": partial(ours, "planetoid-t"),
        "GCN": partial(peers.best_two_layers, graph=True),
        "MLP": partial(peers.best_two_layers, graph=False),
    }
    return [_compare(name, copies, methods, device) for name, copies in graphs.items()]


def featureless(device: str, seeds: int) -> list[Row]:
    methods = {
        "G": partial(ours, "planetoid-g"),
        "label propagation": peers.best_label_propagation,
        "DeepWalk": partial(ours, "graph-emb"),
    }
    names = ("polblogs", "blogcatalog", "arxiv")
    return [_compare(name, [load(name)] * seeds, methods, device) for name in names]


def _compare(name: str, graphs: list[Data], methods: dict[str, Any], device: str) -> Row:
    row: Row = {"graph": name, "runs": len(graphs)}
    for title, method in methods.items():
        scores = []
        for seed, graph in enumerate(graphs):
            data = copy(graph).to(device)
            out = _seeded(seed, method, data)
            scores.append(float(score(out[data.test_mask], data.y[data.test_mask])))
        row[title] = percent(scores)
    return row


def _seeded(seed: int, method: Callable[[Data], Tensor], data: Data) -> Tensor:
    torch.manual_seed(seed)
    return method(data)


def _resplit(data: Data, seed: int) -> Data:
    """20 training nodes a class, 500 for validation and 1,000 for testing."""
    torch.manual_seed(seed)
    return RandomNodeSplit("random", num_train_per_class=20, num_val=500, num_test=1000)(data)


def _shuffled(data: Data) -> Data:
    order = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(0))
    return copy(data).update({"edge_index": order[data.edge_index]})


def _one_way(data: Data) -> Data:
    source, target = data.edge_index
    return copy(data).update({"edge_index": data.edge_index[:, source < target]})


def _dense(data: Data) -> Data:
    """Principal components, each with a unit and an origin of its own."""
    torch.manual_seed(0)
    u, s, _ = torch.pca_lowrank(F.normalize(data.x), 128)
    scale = 10 ** torch.empty(128).uniform_(-2, 4)
    return copy(data).update({"x": (u * s + torch.randn(128)) * scale})


if __name__ == "__main__":
    tables = {table.__name__: table for table in (citation, nell, featured, featureless)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    for table in args.tables:
        report(f"recipe_{table}", tables[table](args.device, args.seeds), args.device)
