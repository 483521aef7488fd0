"""Generated graphs on which a method that switches between strategies tends to fail."""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import grid, to_undirected


def blocks(
    seed: int,
    signal: float | None = None,
    *,
    shares: tuple[float, ...] = (1, 1, 1, 1),
    homophily: float = 0.8,
    degree: int = 8,
    num_nodes: int = 2000,
    per_class: int = 10,
    words: bool = False,
) -> Data:
    """A block model. ``signal`` is how much its features tell; with ``None`` it has none."""
    torch.manual_seed(seed)
    y = torch.tensor(shares).float().multinomial(num_nodes, replacement=True).sort().values
    sizes, source = y.bincount(), torch.randint(num_nodes, (num_nodes * degree // 2,))
    other = (y[source] + torch.randint(1, len(shares), source.shape)) % len(shares)
    block = y[source].where(torch.rand(source.shape) < homophily, other)
    target = (sizes.cumsum(0) - sizes)[block] + (torch.rand(source.shape) * sizes[block]).long()
    data = _labelled(torch.stack([source, target]), y, per_class)
    if signal is not None and words:
        own = y[:, None] * 100 + torch.randint(100, (num_nodes, 12))
        drawn = own.where(
            torch.rand(own.shape) < signal, torch.randint(100 * len(shares), own.shape)
        )
        data.x = torch.zeros(num_nodes, 100 * len(shares)).scatter_(1, drawn, 1.0)
    elif signal is not None:
        data.x = signal * torch.randn(len(shares), 16)[y] + torch.randn(num_nodes, 16)
    return data


def chain(seed: int, num_nodes: int = 2000) -> Data:
    """A path in eight stretches of four classes."""
    torch.manual_seed(seed)
    nodes = torch.arange(num_nodes)
    return _labelled(torch.stack([nodes[:-1], nodes[1:]]), nodes * 8 // num_nodes % 4, 10)


def lattice(seed: int, height: int = 10, width: int = 200) -> Data:
    """A grid whose four classes are the regions nearest to twelve points."""
    torch.manual_seed(seed)
    edge_index, position = grid(height, width)
    centres = position[torch.randperm(len(position))[:12]]
    return _labelled(edge_index, torch.cdist(position, centres).argmin(dim=1) % 4, 10)


def merged(data: Data) -> Data:
    """With the validation labels among the training labels."""
    data = data.clone().update({"train_mask": data.train_mask | data.val_mask})
    del data.val_mask
    return data


def _labelled(edge_index: Tensor, y: Tensor, per_class: int) -> Data:
    """``per_class`` training labels for each class, and as many to validate."""
    rank, order = torch.empty_like(y), torch.randperm(len(y))
    for label in y.unique():
        members = order[y[order] == label]
        rank[members] = torch.arange(len(members))
    return Data(
        edge_index=to_undirected(edge_index[:, edge_index[0] != edge_index[1]]),
        y=y,
        num_nodes=len(y),
        train_mask=rank < per_class,
        val_mask=(rank >= per_class) & (rank < 2 * per_class),
        test_mask=rank >= 2 * per_class,
    )
