"""A graph in compressed sparse rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pyg_planetoid.inputs.edges import Edges
from pyg_planetoid.kernels import kernel, kernel_device

#: A graph with more edges than this has int64 offsets.
MAX_NARROW_EDGES = 2**31 - 1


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
        device = kernel_device(edges.source.device)
        csr = kernel("csr", device)
        shift = max(edges.num_nodes - 1, 1).bit_length()
        keys, weight = csr.pack(edges.source.to(device), edges.target.to(device), shift), None
        if edges.weight is not None:
            weight = _as_float32(edges.weight.to(device))
            if not (kept := weight > 0).all():
                keys, weight = keys[kept], weight[kept]
        keys, weight = _sort(keys, weight, 2 * shift)
        if undirected:
            keys, weight = _mirror(*_add_repeats(keys, weight), shift)
        rowptr, col = csr.compress(keys, shift, edges.num_nodes, len(keys) > MAX_NARROW_EDGES)
        return cls(rowptr, col, weight).to(edges.source.device)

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


def _as_float32(weight: Tensor) -> Tensor:
    if weight.dtype != torch.float32 and (weight := weight.float()).isinf().any():
        raise ValueError("'edge_weight' holds or adds up to values past float32; scale it down")
    return weight


def _sort(keys: Tensor, weight: Tensor | None, key_bits: int) -> tuple[Tensor, Tensor | None]:
    """Sorts by key, and equal keys by weight."""
    csr = kernel("csr", keys.device)
    if weight is None:
        return csr.sort(keys), None
    position_bits = len(keys).bit_length()
    if key_bits + position_bits < 64:  # carrying positions inside the keys is faster
        keys = csr.sort(csr.pack(keys, torch.arange(len(keys), device=keys.device), position_bits))
        order = keys & ((1 << position_bits) - 1)
        keys >>= position_bits
    else:
        keys, order = keys.sort()
    weight = weight.index_select(0, order)

    last = _is_last(keys)
    tied = (~(last & last.roll(1))).nonzero().view(-1)
    # The bits of positive floats are in the order of their values.
    runs = last[tied].roll(1).cumsum(0)
    ranked = csr.sort(csr.pack(runs, weight[tied].view(torch.int32), 32))
    weight[tied] = ranked.int().view(torch.float32)
    return keys, weight


def _is_last(keys: Tensor) -> Tensor:
    """Which of the sorted ``keys`` end a run of equal ones."""
    last = torch.ones_like(keys, dtype=torch.bool)
    torch.ne(keys[:-1], keys[1:], out=last[:-1])
    return last


def _add_repeats(keys: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor | None]:
    if _is_last(keys).all():
        return keys, weight
    keys, counts = keys.unique_consecutive(return_counts=True)
    if weight is None:
        return keys, counts.float()
    return keys, _as_float32(torch.segment_reduce(weight.double(), "sum", lengths=counts))


def _mirror(keys: Tensor, weight: Tensor | None, shift: int) -> tuple[Tensor, Tensor | None]:
    back = kernel("csr", keys.device).pack(keys & ((1 << shift) - 1), keys >> shift, shift)
    weight = None if weight is None else weight.repeat(2)
    keys, weight = _sort(torch.cat([keys, back]), weight, 2 * shift)
    heaviest = _is_last(keys)
    return keys.masked_select(heaviest), None if weight is None else weight.masked_select(heaviest)
