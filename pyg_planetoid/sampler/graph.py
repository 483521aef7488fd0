"""A graph in compressed sparse rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.sampler.compress import compress_edges


@dataclass(frozen=True, eq=False)
class Graph:
    """The out-edges of each node, in an order that does not depend on how they were listed.

    Attributes:
        rowptr: ``[N + 1]`` offsets of each node's edges: int32, or int64 where that is too small.
        col: ``[E]`` int32 targets. A row is sorted by target, and then by weight.
        weight: ``[E]`` float32, all above 0, or ``None`` if every edge counts once.
    """

    rowptr: Tensor
    col: Tensor
    weight: Tensor | None = None

    @classmethod
    def from_edges(cls, edges: Edges, *, undirected: bool = False) -> "Graph":
        """Compresses ``edges`` on their device, without those of weight 0.

        Args:
            edges: The edges. Repeated ones stay repeated, unless ``undirected`` is set.
            undirected: Whether each edge also leads back. Repeats of an edge then add up to one
                weight, and a pair listed both ways has the larger of its two weights.
        """
        return cls(*compress_edges(edges, undirected)).to(edges.source.device)

    @property
    def num_nodes(self) -> int:
        return self.rowptr.numel() - 1

    @property
    def num_edges(self) -> int:
        return self.col.numel()

    @property
    def device(self) -> torch.device:
        return self.col.device

    def degree(self) -> Tensor:
        """The number of out-edges of each node, ``[N]``."""
        return self.rowptr.diff()

    def row(self) -> Tensor:
        """The source of each edge, ``[E]``."""
        return torch.repeat_interleave(self.degree(), output_size=self.num_edges)

    def to(self, device: torch.device | str) -> "Graph":
        weight = None if self.weight is None else self.weight.to(device)
        return Graph(self.rowptr.to(device), self.col.to(device), weight)
