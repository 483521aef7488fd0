"""The ``embed`` command."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.devices import open_device
from pyg_planetoid.cli.outputs import check_outputs
from pyg_planetoid.cli.source import open_features, open_graph, open_model
from pyg_planetoid.io.table import warn
from pyg_planetoid.io.vectors import vector_files, write_vectors
from pyg_planetoid.train.api import build_model, fit
from pyg_planetoid.train.method import method_named, name_of
from pyg_planetoid.train.placement import tensors_on


def embed(console: Console, *, out: Path, **source: Any) -> dict[str, Any]:
    check_outputs(vector_files(out), source)
    names, z = named_vectors(console, **source)
    paths = list(map(str, write_vectors(out, names, z.numpy())))
    console.say(f"Wrote {len(z):,} vectors of {z.size(1)} numbers to {' and '.join(paths)}.")
    return {"nodes": len(z), "dimensions": z.size(1), "files": paths}


@torch.no_grad()
def vectors_of(model: Any, x: Tensor | None) -> Tensor | None:
    """The model's embeddings on the CPU, if it has any. An inductive model computes them."""
    if not hasattr(model, "embed"):
        return None
    z = model.embed(x) if method_named(name_of(model)).inductive else model.embed()
    return z.detach().cpu()


def named_vectors(
    console: Console,
    *,
    model: Path | None,
    method: str,
    dimensions: int,
    seed: int,
    device: str,
    **source: Any,
) -> tuple[list[str], Tensor]:
    """The nodes' names and vectors, from a saved model or learnt from a graph."""
    target = open_device(device)
    if bool(model) == bool(source["edges"] or source["dataset"]):
        raise ValueError("give either a saved model with --model, or a graph with --edges")
    if model is not None:
        return _saved_vectors(open_model(model, target), source, target)
    data = open_graph(console, needs_labels=False, **source)
    data = _flat(data) if isinstance(data, HeteroData) else data
    graph = tensors_on(data, target)
    learner = build_model(method, graph, embedding_dim=dimensions)
    fit(learner, graph, seed=seed)
    return data.node_names, learner.embed().detach().cpu()


def _flat(data: HeteroData) -> Data:
    """The edges alone, between nodes that are called like ``film:12``."""
    graph = HeteroData({kind: {"num_nodes": store.num_nodes} for kind, store in data.node_items()})
    for key, store in data.edge_items():
        graph[key].edge_index = store.edge_index
        if any("edge_weight" in other for other in data.edge_stores):
            graph[key].edge_weight = store.get("edge_weight", torch.ones(store.num_edges))
    flat = graph.to_homogeneous(add_node_type=False, add_edge_type=False)
    flat.num_nodes = data.num_nodes
    flat.node_names = [f"{kind}:{n}" for kind, store in data.node_items() for n in store.node_names]
    return flat


def _saved_vectors(
    model: Any, source: dict[str, Any], device: torch.device
) -> tuple[list[str], Tensor]:
    name, names, x = name_of(model), model.node_names, None
    if method_named(name).inductive and hasattr(model, "embed"):
        if not source["features"]:
            raise ValueError(f"{name} computes vectors from features; give --features FILE")
        new = open_features(model, **source)
        names, x = new.node_names, new.x.to(device)
    elif source["features"]:
        warn(f"--features is not used, since {name} computes no vectors from features")
    if (z := vectors_of(model, x)) is None:
        raise ValueError(f"{name} has no vectors; learn some from the graph with --edges FILE")
    if isinstance(names, dict):
        names = [f"{kind}:{name}" for kind, some in names.items() for name in some or ()]
    return names or list(map(str, range(len(z)))), z
