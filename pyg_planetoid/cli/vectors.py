"""The ``embed`` and ``neighbors`` commands."""

import difflib
import unicodedata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.cli.console import Console
from pyg_planetoid.cli.outputs import check_outputs
from pyg_planetoid.cli.source import open_device, open_features, open_graph, open_model, tensors_on
from pyg_planetoid.embeddings.nearest import nearest_neighbors
from pyg_planetoid.io.table import preview, warn
from pyg_planetoid.io.vectors import as_word, read_vectors, vector_files, write_vectors
from pyg_planetoid.train.api import build_model, fit
from pyg_planetoid.train.method import method_named, name_of


def embed(console: Console, *, out: Path, **source: Any) -> dict[str, Any]:
    check_outputs(vector_files(out), source)
    names, z = _named_vectors(console, **source)
    paths = list(map(str, write_vectors(out, names, z.numpy())))
    console.say(f"Wrote {len(z):,} vectors of {z.size(1)} numbers to {' and '.join(paths)}.")
    return {"nodes": len(z), "dimensions": z.size(1), "files": paths}


def neighbors(
    console: Console, *, nodes: tuple[str, ...], k: int, vectors: Path | None, **source: Any
) -> dict[str, Any]:
    if vectors is None:
        names, z = _named_vectors(console, **source)
    elif source["model"] or source["edges"] or source["dataset"]:
        raise ValueError("give --vectors, or a model, or a graph, but only one of them")
    else:
        names, array = read_vectors(vectors)
        z = torch.from_numpy(array)
    rows = torch.tensor(_find(nodes, names))
    similarities, indices = nearest_neighbors(z.to(open_device(source["device"])), rows, k)
    found: dict[str, list[dict[str, Any]]] = {}
    table = [["node", "neighbor", "similarity"]]
    for node, values, others in zip(nodes, similarities.tolist(), indices.tolist(), strict=True):
        pairs = [(names[other], value) for other, value in zip(others, values, strict=True)]
        found[node] = [{"node": name, "similarity": value} for name, value in pairs]
        table += [[node, name, f"{value:.3f}"] for name, value in pairs]
    console.table(table)
    return {"neighbors": found}


@torch.no_grad()
def vectors_of(model: Any, x: Tensor | None) -> Tensor | None:
    """The model's embeddings on the CPU, if it has any. An inductive model computes them."""
    if not hasattr(model, "embed"):
        return None
    z = model.embed(x) if method_named(name_of(model)).inductive else model.embed()
    return z.detach().cpu()


def _named_vectors(
    console: Console,
    *,
    model: Path | None,
    method: str,
    dimensions: int,
    seed: int,
    device: str,
    **source: Any,
) -> tuple[list[str], Tensor]:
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


def _find(nodes: tuple[str, ...], names: list[str]) -> list[int]:
    places = {unicodedata.normalize("NFC", name): row for row, name in enumerate(names)}
    rows = []
    for node in (unicodedata.normalize("NFC", node) for node in nodes):
        if (row := places.get(node, places.get(as_word(node)))) is None:
            close = difflib.get_close_matches(node, names[:100_000]) or names[:3]
            raise ValueError(f"there is no node {node!r}; there are names like {preview(close)}")
        rows.append(row)
    return rows
