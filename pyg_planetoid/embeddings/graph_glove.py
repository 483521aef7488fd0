"""GloVe on the distances of a graph."""

from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.embeddings.descent import Descent
from pyg_planetoid.embeddings.node_vectors import NodeVectors, frozen_zeros
from pyg_planetoid.runtime.run import Run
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

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import GraphGloVe, fit
        >>> data = KarateClub()[0]
        >>> model = GraphGloVe(data.num_nodes, 16)
        >>> history = fit(model, data, seed=0)
        >>> model.embed().shape
        torch.Size([34, 16])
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
        """Learns the vectors afresh. Returns the number of rounds.

        :meta private:
        """
        graph, reverse = self._graphs(edges)
        options = self.max_distance, self.max_pairs, self.weighting, 1 / self.max_score, run.seed
        ahead = NearbyPairs(graph, *options)
        behind = ahead if reverse is None else NearbyPairs(reverse, *options)
        source, target = self.source.detach(), self.table.detach()
        Descent([(source, ahead), (target, behind)], _RATE, self.num_negatives, run).fill(
            self.num_rounds
        )
        source.mul_(self.max_score**0.5)
        target.mul_(self.max_score**0.5).add_(source)
        return self.num_rounds
