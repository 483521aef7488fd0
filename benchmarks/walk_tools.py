"""The graphs of the walk benchmarks, and walks and pairs in plain vectorised PyTorch."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data
from torch_geometric.index import index2ptr
from torch_geometric.utils import sort_edge_index, to_undirected

from benchmarks import datasets

STEPS = 10


def graphs(device: str = "cpu") -> Iterator[tuple[str, Data]]:
    """arxiv and a power-law graph, both undirected, with their edges in random order."""
    torch.manual_seed(0)
    arxiv = datasets.load("arxiv").to(device)
    edge_index = to_undirected(arxiv.edge_index)
    arxiv.edge_index = edge_index[:, torch.randperm(edge_index.size(1), device=device)]
    yield "arxiv", arxiv
    yield "power-law", power_law(4_000_000, 40_000_000, device)


def power_law(num_nodes: int, num_edges: int, device: str = "cpu") -> Data:
    """A Chung-Lu graph whose degrees have the exponent 3, with hubs anywhere in the numbering."""
    ranks = torch.rand(2, num_edges // 2, dtype=torch.float64, device=device).square_()
    ends = torch.randperm(num_nodes, device=device)[ranks.mul_(num_nodes).long()]
    y = torch.randint(40, (num_nodes,), device=device)
    train_mask = torch.rand(num_nodes, device=device) < 0.01
    edge_index = torch.cat([ends, ends.flip(0)], dim=1)
    return Data(edge_index=edge_index, y=y, train_mask=train_mask, num_nodes=num_nodes)


def pyg_csr(data: Data) -> tuple[Tensor, Tensor]:
    """What PyG's ``Node2Vec`` does to prepare a graph for its walkers."""
    row, col = sort_edge_index(data.edge_index, num_nodes=data.num_nodes)
    return index2ptr(row, data.num_nodes), col


def weighted_csr(data: Data, edge_weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The same, with the sum of the weights before each edge."""
    (row, col), weight = sort_edge_index(data.edge_index, edge_weight, num_nodes=data.num_nodes)
    return index2ptr(row, data.num_nodes), col, pad(weight.cumsum(0, dtype=torch.float64), (1, 0))


def plain_walks(rowptr: Tensor, col: Tensor, start: Tensor, num_steps: int) -> Tensor:
    path = [start]
    for _ in range(num_steps):
        node = path[-1]
        first = rowptr[node]
        degree = rowptr[node + 1] - first
        edge = first + (torch.rand(len(node), device=node.device) * degree).long()
        path.append(torch.where(degree > 0, col[edge.clamp_(max=len(col) - 1)], node))
    return torch.stack(path, dim=1)


def plain_weighted_walks(
    rowptr: Tensor, col: Tensor, before: Tensor, start: Tensor, num_steps: int
) -> Tensor:
    path, bounds = [start], before[rowptr]
    for _ in range(num_steps):
        node = path[-1]
        low, high = bounds[node], bounds[node + 1]
        edge = torch.searchsorted(before, low.lerp(high, torch.rand_like(low)), right=True) - 1
        path.append(torch.where(high > low, col[edge.clamp_(max=len(col) - 1)], node))
    return torch.stack(path, dim=1)


def window_positions(length: int, window_size: int, device: str) -> Tensor:
    gaps = (torch.arange(length)[:, None] - torch.arange(length)).abs()
    return ((gaps > 0) & (gaps < window_size)).nonzero().to(device)


def plain_pairs(rowptr: Tensor, col: Tensor, positions: Tensor, count: int) -> tuple[Tensor, ...]:
    """The graph context of Algorithm 1, from walks of ``STEPS`` nodes."""
    num_nodes, device = len(rowptr) - 1, col.device
    start, noise = torch.randint(num_nodes, (2, count), device=device)
    chosen = positions[torch.randint(len(positions), (count,), device=device)]
    node, context = plain_walks(rowptr, col, start, STEPS - 1).gather(1, chosen).unbind(1)
    positive = torch.rand(count, device=device) < 5 / 6
    return torch.stack([node, context.where(positive, noise)]), torch.where(positive, 1.0, -1.0)
