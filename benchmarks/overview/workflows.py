"""Your own GNN, graphs that grow or have types, and labelling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data, HeteroData
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCN, GraphSAGE, to_hetero
from torch_geometric.transforms import SIGN, ToUndirected
from torch_geometric.utils import k_hop_subgraph

import pyg_planetoid as ours
from benchmarks import peers
from benchmarks.overview.case import Case, Job
from benchmarks.overview.methods import fit, gcn_predict
from benchmarks.overview.vectors import accuracy

GRAPHS, STEPS, PICKS = ("Cora", "planted"), 200, 20


def fitted(data: Data) -> tuple[Any, Any]:
    model = ours.build_model("auto", data)
    return model, ours.fit(model, data, seed=0, progress=False)


def train(model: torch.nn.Module, logits: Callable[[], Tensor], loss: Callable) -> Tensor:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(logits()).backward()
        optimizer.step()
    model.eval()
    return logits().detach()


def on_labels(data: Any) -> Callable[[Tensor], Tensor]:
    return lambda out: F.cross_entropy(out[data.train_mask], data.y[data.train_mask])


def new_gcn(data: Data, width: int = 64) -> GCN:
    return GCN(data.num_features, width, 2, int(data.y.max()) + 1, dropout=0.5, cached=True)


def own_loop(data: Data, taught: bool = False, width: int = 64) -> Job:
    def run() -> Tensor:
        model, graph = new_gcn(data, width), peers.with_adjacency(data).edge_index
        loss = ours.PlanetoidLoss(data, STEPS, seed=0) if taught else on_labels(data)
        return train(model, partial(model, data.x, graph), loss)

    return Job(run, partial(accuracy, data))


def fit_module(data: Data) -> Job:
    def run() -> Tensor:
        ours.fit(model := new_gcn(data), data, seed=0, progress=False)
        return ours.predict(model, data)

    return Job(run, partial(accuracy, data))


def target_of(data: HeteroData) -> Any:
    return next(store for store in data.node_stores if "y" in store)


def fit_typed(data: HeteroData) -> Job:
    return Job(fit(data, "auto").run, partial(accuracy, target_of(data)))


def typed_sage(data: HeteroData) -> Job:
    """Types without features get a trained vector for each node."""
    graph, target = ToUndirected()(data), target_of(data)

    def run() -> Tensor:
        sage = to_hetero(GraphSAGE(-1, 64, 2, int(target.y.max()) + 1), graph.metadata())
        model, inputs = torch.nn.ModuleDict({"sage": sage}), {}
        for kind, store in graph.node_items():
            if "x" in store:
                model[kind] = torch.nn.Linear(store.x.size(1), 64)
                inputs[kind] = store.x.to_dense()
            else:
                model[kind] = torch.nn.Embedding(store.num_nodes, 64)
                inputs[kind] = torch.arange(store.num_nodes)

        def logits() -> Tensor:
            x = {kind: model[kind](values) for kind, values in inputs.items()}
            return sage(x, graph.edge_index_dict)[target._key]

        logits()
        return train(model, logits, on_labels(target))

    return Job(run, partial(accuracy, target))


def new_nodes(data: Data) -> Job:
    """The last hundred came after the fit."""
    model, _ = fitted(data.subgraph(torch.arange(data.num_nodes - 100)))
    return Job(partial(ours.predict, model, data))


def after_fit(data: Data, function: Callable[[Any, Data, Any], Any]) -> Job:
    model, history = fitted(data)
    return Job(partial(function, model, data, history))


def frame(model: Any, data: Data, _: Any) -> Any:
    return ours.predict_frame(model, data)


def vectors(model: Any, data: Data, _: Any) -> Any:
    return ours.embed(model, data)


def picks(model: Any, data: Data, _: Any) -> Any:
    return ours.suggest(model, data, PICKS)


def doubts(model: Any, data: Data, history: Any) -> Any:
    return ours.doubtful_labels(model, data, history)


def reasons(model: Any, data: Data, _: Any) -> Any:
    return ours.explain(model, data, data.num_nodes - 1)


def centres(data: Data) -> Job:
    """The nodes nearest to the k-means centres of the features' two-hop means."""
    from sklearn.cluster import KMeans

    return Job(lambda: KMeans(PICKS).fit_transform(SIGN(2)(data).x2.numpy()).argmin(axis=0))


def gnn_explainer(data: Data) -> Job:
    """On the node's two-hop neighbourhood."""
    task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    model = GCN(data.num_features, 16, 2, int(data.y.max()) + 1)
    explainer = Explainer(model, GNNExplainer(), "model", task, "common_attributes", "object")

    def run() -> Any:
        near, edges, node, _ = k_hop_subgraph(data.num_nodes - 1, 2, data.edge_index, True)
        return explainer(data.x[near], edges, index=int(node))

    return Job(run)


def metapath_batches(graph: dict, compiled: bool, walks_only: bool) -> Job:
    """Ten batches, with the settings of PyG's example."""
    cls = torch_geometric.nn.MetaPath2Vec if compiled else ours.MetaPath2Vec
    model = cls(graph, 1, list(graph), 50, 7, 5, 5)
    batches = torch.randint(model.num_nodes_dict["author"], (10, 128))
    sample = model._pos_sample if walks_only else model._sample
    return Job(lambda: [sample(batch) for batch in batches])


def metapaths(name: str, covers: str, walks_only: bool) -> Case:
    own, other = (partial(metapath_batches, compiled=c, walks_only=walks_only) for c in (0, 1))
    return Case(name, covers, ("10k papers", "1M papers"), own, {"PyG MetaPath2Vec": other})


def using(name: str, function: Callable, peers: dict | None = None) -> Case:
    return Case(name, name, GRAPHS, partial(after_fit, function=function), peers or {})


_ALONE = {"PyG GCN, labels alone": own_loop}

CASES = [
    Case(
        "fit auto",
        "AutoClassifier",
        GRAPHS,
        partial(fit, name="auto"),
        {"PyG GCN of width 256": partial(own_loop, width=256)},
        patience=20,
    ),
    Case(
        "fit auto, typed",
        "",
        ("acm", "freebase"),
        fit_typed,
        {"PyG to_hetero(GraphSAGE)": typed_sage},
        patience=20,
    ),
    Case("predict auto, 100 new nodes", "", GRAPHS, new_nodes, {"PyG GCN": gcn_predict}),
    Case("PlanetoidLoss", "PlanetoidLoss", GRAPHS, partial(own_loop, taught=True), _ALONE),
    Case("fit of a GCN", "", GRAPHS, fit_module, _ALONE),
    metapaths("metapath walks", "MetaPathWalker", True),
    metapaths("MetaPath2Vec, batches", "MetaPath2Vec", False),
    using("predict_frame", frame),
    using("embed", vectors),
    using("suggest", picks, {"PyG SIGN, KMeans": centres}),
    using("explain", reasons, {"PyG GNNExplainer": gnn_explainer}),
    using("doubtful_labels", doubts),
]
