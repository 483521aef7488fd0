"""The graph, node ids and labels of a batch from any of PyG's loaders."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, TemporalData
from torch_geometric.utils import dense_to_sparse

from pyg_planetoid.data.labels import Labels, read_labels, select_labels


def plain_graph(data: Any) -> Any:
    """``data`` itself, or a ``Data`` for a batch of events or of dense graphs.

    The nodes of events are those of ``n_id``. Those of dense graphs follow each other, graph after
    graph, without the padding that ``mask`` leaves out.
    """
    if isinstance(data, TemporalData):
        if "n_id" not in data:
            return Data(edge_index=data.edge_index, num_nodes=data.num_nodes)
        n_id, order = data.n_id.sort()
        edge_index = order[torch.searchsorted(n_id, data.edge_index)]
        return Data(edge_index=edge_index, n_id=data.n_id, num_nodes=len(n_id))
    adj = data.get("adj") if isinstance(data, Data) and data.edge_index is None else None
    if not isinstance(adj, Tensor) or adj.layout != torch.strided or "adj_t" in data:
        return data
    mask = data.mask if "mask" in data else torch.ones_like(adj[..., 0], dtype=torch.bool)
    if adj.shape != (*mask.shape, mask.size(-1)) or mask.dim() > 2:
        raise ValueError(f"'adj' must have one weight for each pair, got shape {list(adj.shape)}")
    size = mask.size(-1)
    edge_index, weight = dense_to_sparse(adj.reshape(-1, size, size))
    kept = mask.reshape(-1)[edge_index].all(dim=0)
    edge_index = (mask.reshape(-1).cumsum(0) - 1)[edge_index[:, kept]]
    graph = Data(edge_index=edge_index, edge_weight=weight[kept], num_nodes=int(mask.sum()))
    for key in ("y", "train_mask", "n_id"):
        if key in data and data[key].shape[: mask.dim()] == mask.shape:
            graph[key] = data[key][mask]
    return graph


def global_ids(nodes: Any, device: torch.device) -> Tensor | None:
    """``n_id`` of a graph or node type: which nodes of the whole graph those of a batch are."""
    n_id = getattr(nodes, "n_id", None)
    if n_id is None:
        return None
    if not isinstance(n_id, Tensor) or n_id.shape != (nodes.num_nodes,):
        raise ValueError(f"'n_id' must be a tensor of one id for each of {nodes.num_nodes} nodes")
    return n_id.to(device, torch.long)


def label_fields(nodes: Any) -> list[Any]:
    """What :func:`visible_labels` reads."""
    return [getattr(nodes, key, None) for key in ("y", "train_mask", "root_n_id")]


def visible_labels(nodes: Any, split: int) -> Labels | None:
    """The labels under ``train_mask``. ``ShaDowKHopSampler`` keeps ``y`` for its roots alone."""
    y, mask, roots = label_fields(nodes)
    if roots is None or mask is None or y is None or len(y) != len(roots):
        return read_labels(nodes, split=split)
    labels = select_labels(y, mask[roots], split=split, name="train_mask")
    index, order = roots[labels.index].sort()
    return Labels(index, labels.y[order])
