"""The edges of a graph, from any of the forms that PyG uses."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.typing import SparseTensor

from pyg_planetoid.data.memory import check_limit
from pyg_planetoid.data.numbers import check_count

MAX_NODES = 2**31 - 1


@dataclass(frozen=True)
class Edges:
    """Edges whose ends lie in ``[0, num_nodes)`` and whose weights are finite and not negative.

    They stand in any order, and may repeat. The tensors may be the user's own: never write to
    them.
    """

    source: Tensor
    target: Tensor
    weight: Tensor | None
    num_nodes: int

    def __len__(self) -> int:
        return self.source.numel()


def check_data(data: Data) -> Data:
    """Returns ``data`` if it is one homogeneous graph."""
    if isinstance(data, HeteroData):
        raise TypeError("'data' is a HeteroData; convert it with data.to_homogeneous()")
    if not isinstance(data, Data):
        raise TypeError(f"'data' must be a torch_geometric.data.Data, got {type(data).__name__}")
    return data


def check_num_nodes(num_nodes: int, minimum: int = 1) -> int:
    """Returns ``num_nodes`` as an ``int`` if 32 bits can number that many."""
    num_nodes = check_count("num_nodes", num_nodes, minimum)
    hint = "'num_nodes' counts from node id 0, so ids must have no large gaps"
    return check_limit(num_nodes, MAX_NODES, "nodes", 4 * num_nodes, hint)


def check_node_ids(name: str, ids: Tensor, num_nodes: int | None) -> int:
    """Checks that ``ids`` are integers in ``[0, num_nodes)``; returns the largest, or -1."""
    if not isinstance(ids, Tensor):
        raise TypeError(f"'{name}' must be a tensor of node ids, got {type(ids).__name__}")
    if ids.is_floating_point() or ids.is_complex() or ids.dtype == torch.bool:
        raise TypeError(f"'{name}' must hold integer node ids, got {ids.dtype}")
    if ids.numel() == 0:
        return -1
    if not ids.is_signed():  # torch cannot compare most of those
        ids = ids.long()
    # aminmax would first copy a tensor that is not contiguous.
    ends = ids.aminmax() if ids.is_contiguous() else (ids.amin(), ids.amax())
    low, high = torch.stack(ends).tolist()
    if low < 0:
        raise ValueError(f"'{name}' holds the negative node id {low}")
    if num_nodes is not None and high >= num_nodes:
        raise ValueError(f"'{name}' holds the node id {high}, but 'num_nodes' is {num_nodes}")
    return int(high)


def check_edges(
    edge_index: Any, *, num_nodes: int | None = None, edge_weight: Tensor | None = None
) -> Edges:
    """Checks a ``[2, E]`` tensor, an ``EdgeIndex`` or a transposed sparse adjacency."""
    is_sparse = isinstance(edge_index, Tensor) and edge_index.layout != torch.strided
    size = None
    if is_sparse or isinstance(edge_index, SparseTensor):
        if edge_weight is not None:
            raise ValueError("'edge_weight' cannot go with an adjacency, which holds its own")
        edge_index, edge_weight, shape = unpack_adjacency(edge_index)
        if (size := shape[0]) != shape[1]:
            raise ValueError(f"'adj_t' must be square, got shape {list(shape)}")
    elif hasattr(edge_index, "as_tensor"):
        size = max((n for n in edge_index.sparse_size() if n is not None), default=None)
        edge_index = edge_index.as_tensor()

    if num_nodes is not None:
        num_nodes = check_num_nodes(num_nodes, minimum=0)
    if isinstance(edge_index, Tensor) and (edge_index.dim() != 2 or edge_index.size(0) != 2):
        raise ValueError(f"'edge_index' must have shape [2, E], got {list(edge_index.shape)}")
    largest = check_node_ids("edge_index", edge_index, num_nodes)
    if num_nodes is None:
        num_nodes = check_num_nodes(max(largest + 1, size or 0), minimum=0)
    if edge_index.dtype != torch.int32:
        edge_index = edge_index.long()
    if edge_weight is not None:
        edge_weight = _check_weights(edge_weight, edge_index)
    return Edges(edge_index[0], edge_index[1], edge_weight, num_nodes)


def graph_of(data: Data) -> tuple[Any, Tensor | None]:
    """Returns the ``edge_index`` and ``edge_weight`` of ``data``, or its ``adj_t``, unchecked."""
    if check_data(data).edge_index is not None:
        return data.edge_index, data.edge_weight
    if getattr(data, "adj_t", None) is not None:
        return data.adj_t, None
    raise ValueError("'data' has neither 'edge_index' nor 'adj_t'; FeatureGraph can build a graph")


def read_edges(data: Data) -> Edges:
    """Returns the checked edges of ``data``."""
    edge_index, edge_weight = graph_of(data)
    return check_edges(edge_index, num_nodes=data.num_nodes, edge_weight=edge_weight)


def unpack_adjacency(adj_t: Any) -> tuple[Tensor, Tensor | None, tuple[int, ...]]:
    """The unchecked ``edge_index``, weights and shape of a transposed sparse adjacency."""
    if isinstance(adj_t, SparseTensor):
        target, source, weight = adj_t.coo()
        shape = adj_t.sparse_sizes()
    else:
        # Repeated entries are repeated edges, so there is no need to coalesce.
        coo = adj_t.detach().to_sparse_coo()
        (target, source), weight, shape = coo._indices(), coo._values(), coo.shape[:2]
    if weight is not None and weight.dim() == 1 and bool((weight == 1).all()):
        weight = None
    return torch.stack([source, target]), weight, tuple(shape)


def _check_weights(weight: Tensor, edge_index: Tensor) -> Tensor:
    if not isinstance(weight, Tensor) or weight.is_complex():
        raise TypeError("'edge_weight' must be a tensor of real numbers")
    num_edges = edge_index.size(1)
    if weight.shape not in ((num_edges,), (num_edges, 1)):
        raise ValueError(f"'edge_weight' must have shape [{num_edges}], got {list(weight.shape)}")
    dtype = torch.float64 if weight.dtype == torch.float64 else torch.float32
    weight = weight.detach().reshape(-1).to(edge_index.device, dtype)
    if num_edges:
        low, high = torch.stack(torch.aminmax(weight)).tolist()
        if not 0 <= low <= high < float("inf"):
            bad = high if low >= 0 else low
            raise ValueError(f"'edge_weight' must be finite and not negative, but holds {bad}")
    return weight
