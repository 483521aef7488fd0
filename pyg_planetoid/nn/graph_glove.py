"""GloVe on the distances of a graph."""

from dataclasses import replace

import torch
from torch import Tensor

from pyg_planetoid.inputs.edges import Edges
from pyg_planetoid.inputs.numbers import check_count, check_positive
from pyg_planetoid.kernels import kernel_device
from pyg_planetoid.nn.descent import CONTEXTS, Descent
from pyg_planetoid.nn.node_vectors import NodeVectors, frozen_zeros
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.nearby import WEIGHTINGS, NearbyPairs

_RATE = 3.0


class GraphGloVe(NodeVectors):
    r"""A source and a target vector for each node, whose products follow the distances of a graph.

    .. math::
        \min \sum_{g(p, p') \le G} w(p, p') \left(x_p \cdot \hat{x}_{p'} - 1 / g(p, p')\right)^2

    Here :math:`g` counts the edges of a shortest path, whatever their weights. Random pairs are
    pulled toward 0 as well. Train it with ``fit``; :meth:`embed` gives :math:`x + \hat{x}`.

    Args:
        num_nodes: The number of nodes.
        embedding_dim: The width of the vectors.
        max_distance: The cap :math:`G`.
        weighting: ``"balanced"`` gives a node's pairs at each distance the same total weight,
            ``"inverse"`` each pair :math:`1 / g`, and ``"uniform"`` each pair 1.
        max_pairs: How many pairs a node keeps at each distance. Past that it keeps a sample.
        max_score: The squared length of the vectors, and so the largest product. Below 1 it
            regularises: a sparse graph has too few pairs to fix the vectors otherwise.
        num_negatives: The weight of the random pairs against the near ones.
        num_rounds: How many steps each vector takes.
        directed: Whether paths follow edges only from source to target.

    Attributes:
        source: ``[N, embedding_dim]``, the vectors :math:`x`.
        target: ``[N, embedding_dim]``, the vectors :math:`\hat{x}`.
    """

    def __init__(
        self,
        num_nodes: int,
        embedding_dim: int = 128,
        *,
        max_distance: int = 2,
        weighting: str = "balanced",
        max_pairs: int = 64,
        max_score: float = 0.35,
        num_negatives: float = 4.0,
        num_rounds: int = 60,
        directed: bool = True,
    ) -> None:
        super().__init__(num_nodes, embedding_dim, directed)
        if weighting not in WEIGHTINGS:
            raise ValueError(f"'weighting' must be one of {list(WEIGHTINGS)}, got {weighting!r}")
        self.weighting = weighting
        self.max_distance = check_count("max_distance", max_distance)
        self.max_pairs = check_count("max_pairs", max_pairs)
        self.max_score = check_positive("max_score", max_score)
        self.num_negatives = check_positive("num_negatives", num_negatives, or_zero=True)
        self.num_rounds = check_count("num_rounds", num_rounds)
        self.source = frozen_zeros(num_nodes, embedding_dim)

    @property
    def target(self) -> Tensor:
        return self.table - self.source

    def learn(self, edges: Edges, run: Run) -> int:
        """Learns the vectors afresh. Returns the number of rounds."""
        self.check_size(edges.num_nodes)
        device, seed = kernel_device(edges.source.device), run.seed
        ahead = behind = self._pairs(edges, device, seed)
        if self.directed:
            reverse = replace(edges, source=edges.target, target=edges.source)
            behind = self._pairs(reverse, device, seed)
        descent = Descent(self.num_rounds, _RATE, self.num_negatives, seed, device)

        def step(index: int, own: Tensor, other: Tensor, pairs: NearbyPairs) -> Tensor:
            partners, distances = pairs.draw(CONTEXTS, descent.generator)
            targets = distances.float().mul_(self.max_score).reciprocal_()
            return descent.step(index, own, other, partners, targets)

        source, target = (descent.start(*self.table.shape) for _ in range(2))
        for index in run.steps(self.num_rounds, "Embedding"):
            source = step(index, source, target, ahead)
            target = step(index, target, source, behind)
        self.source.data.copy_(source.mul_(self.max_score**0.5))
        self.table.data.copy_(source.add_(target, alpha=self.max_score**0.5))
        return self.num_rounds

    def _pairs(self, edges: Edges, device: torch.device, seed: int) -> NearbyPairs:
        graph = Graph.from_edges(edges, undirected=not self.directed).to(device)
        return NearbyPairs(graph, self.max_distance, self.max_pairs, self.weighting, seed)
