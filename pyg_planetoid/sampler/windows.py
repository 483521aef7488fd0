"""The contexts of skip-gram: the nodes in a window around a node's visit on a random walk."""

import random
from bisect import bisect
from collections import Counter
from itertools import accumulate

import torch
from torch import Tensor

from pyg_planetoid.kernels import kernel
from pyg_planetoid.sampler.walker import RandomWalker


class WindowPairs:
    """Draws a node's contexts by walking out from it, so that no node waits for a visit.

    A window reaches 1 to ``window_size - 1`` steps, as in word2vec, and a context is any position
    within it. A walk of ``walk_length`` nodes has fewer pairs that are far apart than close.

    Args:
        ahead: The graph, and how to walk it.
        behind: The same with every edge reversed, if the graph is directed.
        walk_length: Nodes in the walks that the windows lie on.
        window_size: A node and its context are less than this many steps apart.

    Attributes:
        nodes: The nodes that have an edge to or from another, as ascending int32.
    """

    def __init__(
        self, ahead: RandomWalker, behind: RandomWalker | None, walk_length: int, window_size: int
    ) -> None:
        self._ahead, self._behind, graph = ahead, behind, ahead.graph
        row = graph.row()
        linked, is_link = torch.zeros_like(graph.degree(), dtype=torch.bool), row != graph.col
        linked[row[is_link]] = linked[graph.col[is_link]] = True
        self.nodes = linked.nonzero().view(-1).int()

        reach = min(window_size, walk_length) - 1
        within = reversed(list(accumulate(1 / r for r in range(reach, 0, -1))))
        self._bounds = list(accumulate(w * (walk_length - d) for d, w in enumerate(within, 1)))

    def draw(self, nodes: Tensor, count: int, seed: int) -> tuple[Tensor, None]:
        """``[len(nodes), count]`` contexts, for an even count. A node may be its own."""
        if self._behind is None:
            return self._walk(self._ahead, nodes, count, seed), None
        ahead = self._walk(self._ahead, nodes, count // 2, seed)
        behind = self._walk(self._behind, nodes, count // 2, seed + 1)
        # Sources and dead ends have contexts on one side only.
        sides = (a.where(a != nodes[:, None], b) for a, b in ((ahead, behind), (behind, ahead)))
        return torch.cat(list(sides), dim=1), None

    def _walk(self, walker: RandomWalker, nodes: Tensor, count: int, seed: int) -> Tensor:
        # Evenly spaced points give each distance its share with the least variance.
        offset, spacing = random.Random(seed).random(), self._bounds[-1] / count
        left = Counter(1 + bisect(self._bounds[:-1], (j + offset) * spacing) for j in range(count))
        distances: list[int] = []
        while left:  # one walk serves a context at each distance
            distances += left
            left -= Counter(left.keys())
        plan = torch.tensor(distances, dtype=torch.int32, device=nodes.device)
        return kernel("windows", nodes.device).draw_contexts(walker.tables, nodes, plan, seed)
