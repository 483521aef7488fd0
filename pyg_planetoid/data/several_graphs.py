"""A data set of graphs as one graph."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch_geometric.data import Batch, Data, Dataset, HeteroData

Graphs: TypeAlias = Data | HeteroData | Dataset | Sequence[Data]

_MASKS = "train_mask", "val_mask"
_TENSORS = "x", "edge_index", "edge_weight", "edge_attr", "edge_type", "y", *_MASKS


def as_one_graph(data: Graphs, *, training: bool = True) -> Any:
    """The disjoint union of a list or data set of graphs. Anything else is returned as it is.

    In a graph with ``y`` and neither mask, all labels are training labels. Without ``training``
    none is, since they may be the ones that a prediction is scored on.
    """
    if not isinstance(data, list | tuple | torch.utils.data.Dataset):
        return data
    graphs: list[Any] = list(data)  # type: ignore[arg-type]
    if len(graphs) == 1 and (isinstance(graphs[0], HeteroData) or _has_masks(graphs[0])):
        return graphs[0]
    if not graphs or not all(isinstance(graph, Data) for graph in graphs):
        raise TypeError("a list or data set must hold one or more torch_geometric.data.Data")
    for key in ("class_names", "feature_encoding"):
        if any(graph.get(key) != graphs[0].get(key) for graph in graphs):
            raise ValueError(f"the graphs differ in '{key}'; read them with the same model=")

    parts = [_with_masks(graph, number, training) for number, graph in enumerate(graphs)]
    if not any(part.val_mask.any() for part in parts):
        for part in parts:
            del part.val_mask
    for number, part in enumerate(parts):
        if odd := set(part.keys()) ^ set(parts[0].keys()):
            raise ValueError(f"only one of the graphs 0 and {number} has '{min(odd)}'")
    union = Batch.from_data_list(parts)
    for key in ("class_names", "feature_encoding"):
        union[key] = graphs[0].get(key)
    return union


def _has_masks(graph: Any) -> bool:
    return isinstance(graph, Data) and any(key in graph for key in _MASKS)


def _with_masks(graph: Data, number: int, training: bool) -> Data:
    part = Data(**{key: graph[key] for key in _TENSORS if key in graph}, num_nodes=graph.num_nodes)
    if "x" in part and part.x.layout != torch.strided:  # PyG stacks no other sparse layout by rows
        part.x = part.x.to_sparse_csr()
    if "y" in part and part.y.shape[:1] != (part.num_nodes,):
        raise ValueError(
            f"'y' must label nodes, but in graph {number} it has shape {list(part.y.shape)} for "
            f"{part.num_nodes} nodes"
        )
    like = next((part[key] for key in _MASKS if key in part), None)
    if like is None:
        device = part.y.device if "y" in part else None
        like = part.train_mask = torch.full((part.num_nodes,), training, device=device)
    for key in _MASKS:
        if key not in part:
            part[key] = torch.zeros_like(like)
    return part
