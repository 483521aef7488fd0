"""Pairs of nodes within a few steps of each other, with the length of their shortest path."""

from collections.abc import Callable

import torch
from torch import Tensor

from pyg_planetoid.inputs.memory import check_memory
from pyg_planetoid.kernels import kernel
from pyg_planetoid.sampler.graph import Graph

#: The weight of all of a node's pairs at one distance, from their number and that distance.
WEIGHTINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "balanced": lambda size, distance: size.clamp(max=1),
    "inverse": lambda size, distance: size / distance,
    "uniform": lambda size, distance: size,
}


class NearbyPairs:
    """For each node and distance, the nodes at that distance, or a sample of ``max_pairs`` of them.

    The search runs once, on the CPU. Draws happen on the device of the graph.

    Attributes:
        nodes: ``[N, max_distance, max_pairs]`` int32, padded with -1.
    """

    def __init__(
        self, graph: Graph, max_distance: int, max_pairs: int, weighting: str, seed: int
    ) -> None:
        host, depth = graph.to("cpu"), min(max_distance, graph.num_nodes)
        what = f"keeping {depth * max_pairs:,} pairs for each of {graph.num_nodes:,} nodes"
        check_memory(4 * graph.num_nodes * depth * max_pairs, what, host.device)
        search = kernel("nearby", host.device).nearby
        nodes, sizes = search(host.rowptr, host.col, depth, max_pairs, seed)
        bounds = WEIGHTINGS[weighting](sizes, torch.arange(1, depth + 1)).cumsum(dim=1)
        self.nodes = nodes.to(graph.device)
        self._kept = (self.nodes >= 0).sum(dim=2, dtype=torch.int32)
        self._bounds = (bounds / bounds[:, -1:].clamp(min=1e-30)).to(graph.device)

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draws ``[N, count]`` partners in proportion to weight, and returns them with their
        distances. A node with no pair gets a row of -1."""
        num_nodes, depth, limit = self.nodes.shape
        device = self.nodes.device
        chance = torch.rand(num_nodes, count + 1, generator=generator, device=device)
        # Evenly spaced points give each distance its share with the least variance.
        points = (torch.arange(count, device=device) + chance[:, :1]) / count
        level = torch.searchsorted(self._bounds, points).clamp_(max=depth - 1)
        slot = (chance[:, 1:] * self._kept.gather(1, level)).long().add_(level, alpha=limit)
        return self.nodes.flatten(1).gather(1, slot), level.add_(1)
