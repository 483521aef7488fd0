"""Pairs of nodes within a few steps of each other, with the length of their shortest path."""

from collections.abc import Callable

import torch
from torch import Tensor

from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.kernels import kernel
from pyg_planetoid.kernels.tables import NEARBY_MASS, NearbyTables
from pyg_planetoid.sampler.graph import Graph

#: The weight of all of a node's pairs at one distance, from their number and that distance.
WEIGHTINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "balanced": lambda size, distance: size.clamp(max=1),
    "inverse": lambda size, distance: size / distance,
    "uniform": lambda size, distance: size,
}
_BYTES_PER_LEVEL = 20


class NearbyPairs:
    """For each node and distance, the nodes at that distance, or a sample of ``max_pairs`` of them.

    The search runs once, on the CPU. Draws happen on the device of the graph. A pair's score is
    ``scale`` over its distance.

    Attributes:
        nodes: The nodes that have any pair, as ascending int32.
        tables: What the search found.
    """

    def __init__(
        self,
        graph: Graph,
        max_distance: int,
        max_pairs: int,
        weighting: str,
        scale: float,
        seed: int,
    ) -> None:
        host, depth = graph.to("cpu"), min(max_distance, graph.num_nodes)
        what = f"the pairs of {graph.num_nodes:,} nodes at {depth:,} distances ('max_distance')"
        check_memory(_BYTES_PER_LEVEL * graph.num_nodes * depth, what, host.device)
        search = kernel("nearby", host.device).nearby
        levelptr, members, sizes = search(host.rowptr, host.col, depth, max_pairs, seed)
        distances = torch.arange(1, depth + 1, dtype=torch.float32)
        weights = WEIGHTINGS[weighting](sizes, distances).cumsum(dim=1)
        bounds = (weights / weights[:, -1:].clamp(min=1e-30) * NEARBY_MASS).int()
        parts = levelptr, members, bounds, scale / distances
        self.tables = NearbyTables(*(part.to(graph.device) for part in parts))
        self.nodes = self.tables.bounds[:, -1].nonzero().view(-1).int()

    def draw(self, nodes: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
        """``[len(nodes), count]`` partners in proportion to their weight, and their scores."""
        return kernel("nearby", nodes.device).draw_nearby(self.tables, nodes, count, seed)
