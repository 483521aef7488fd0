"""Sampled neighbourhoods for training a GNN in mini-batches, in torch's operators alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges, check_node_ids
from pyg_planetoid.data.numbers import check_count


@dataclass(frozen=True)
class Neighborhood:
    """What a batch of PyG's ``NeighborLoader`` holds, without the features.

    Attributes:
        n_id: The nodes: the seeds in their order, and then those that each hop adds.
        edge_index: ``[2, E]`` positions in ``n_id``, from a neighbour to the node that drew it.
        e_id: ``[E]``, the same edges in the whole graph.
        edge_weight: ``[E]``, or ``None`` if the graph has no weights.
        num_sampled_nodes: The number of seeds, and of the nodes that each hop adds.
        num_sampled_edges: The number of edges that each hop adds.
    """

    n_id: Tensor
    edge_index: Tensor
    e_id: Tensor
    edge_weight: Tensor | None
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int]


class NeighborhoodSampler:
    """Draws each node's incoming edges uniformly and without replacement, as GraphSAGE does.

    It works on the device of ``edges``, and adds 4 bytes an edge and 16 a node to them. A call
    costs what its result holds. One sampler serves one thread at a time.
    """

    def __init__(self, edges: Edges) -> None:
        self.edges, target = edges, edges.target
        order = target.argsort(stable=True)
        self._order = order.int() if len(edges) < 2**31 else order
        counts = target.bincount(minlength=edges.num_nodes)
        self._rowptr = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        self._position = torch.full_like(counts, -1)  # of each node, during a call

    def sample(
        self, seeds: Tensor, fan_outs: Sequence[int], generator: torch.Generator | None = None
    ) -> Neighborhood:
        """Goes out from ``seeds``, one hop for each of ``fan_outs``. A node draws only once.

        Args:
            seeds: ``[B]`` nodes, on any device.
            fan_outs: The most edges that a node draws in each hop; -1 for all.
            generator: On the device of the edges. By default torch's own.
        """
        fan_outs = [check_count("fan_outs", count, minimum=-1) for count in fan_outs]
        check_node_ids("seeds", seeds, self.edges.num_nodes)
        seeds = seeds.to(self._position.device, torch.long).view(-1)
        nodes, ends, e_ids, placed = [seeds], [seeds.new_empty(2, 0)], [seeds[:0]], 0
        try:
            self._place(seeds, placed)
            for fan_out in fan_outs:
                owner, e_id = self._draw(nodes[-1], fan_out, generator)
                source = self.edges.source.index_select(0, e_id).long()
                owner, placed = owner + placed, placed + len(nodes[-1])
                nodes.append(source[self._position.index_select(0, source) < 0].unique())
                self._place(nodes[-1], placed)
                ends.append(torch.stack([self._position.index_select(0, source), owner]))
                e_ids.append(e_id)
        finally:
            n_id = torch.cat(nodes)
            self._position.index_fill_(0, n_id, -1)
        e_id, weight = torch.cat(e_ids), self.edges.weight
        weight = None if weight is None else weight.index_select(0, e_id)
        sizes = list(map(len, nodes)), list(map(len, e_ids[1:]))
        return Neighborhood(n_id, torch.cat(ends, dim=1), e_id, weight, *sizes)

    def _place(self, nodes: Tensor, first: int) -> None:
        positions = torch.arange(first, first + len(nodes), device=nodes.device)
        self._position.scatter_reduce_(0, nodes, positions, "amax")  # A seed may be repeated.

    def _draw(
        self, nodes: Tensor, fan_out: int, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """The edges of one hop, and for each the position of its target among ``nodes``."""
        first = self._rowptr.index_select(0, nodes)
        degree = self._rowptr.index_select(0, nodes + 1) - first
        count = degree if fan_out < 0 else degree.clamp(max=fan_out)
        owner, begin = torch.repeat_interleave(count), count.cumsum(0) - count
        slots = torch.arange(len(owner), device=nodes.device) + (first - begin)[owner]
        if fan_out > 0 and len(crowded := (degree > count).nonzero().view(-1)):
            columns = torch.arange(fan_out, device=nodes.device)[:, None]
            picks = _subsets(degree[crowded], fan_out, generator)
            slots[begin[crowded] + columns] = first[crowded] + picks
        return owner, self._order.index_select(0, slots).long()


def _subsets(sizes: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """``[count, len(sizes)]``: a uniform subset of each ``range(size)``, by Floyd's algorithm."""
    largest = sizes - count + torch.arange(count, device=sizes.device)[:, None]
    unit = torch.rand(largest.shape, dtype=torch.float64, device=sizes.device, generator=generator)
    picks = (unit * (largest + 1)).long()
    for i in range(1, count):
        picks[i] = largest[i].where((picks[:i] == picks[i]).any(dim=0), picks[i])
    return picks
