"""Node embeddings followed by a linear classifier."""

import torch
from torch import Tensor

from pyg_planetoid.data.labels import check_out_channels
from pyg_planetoid.embeddings.deep_walk import DeepWalk
from pyg_planetoid.embeddings.graph_glove import GraphGloVe
from pyg_planetoid.embeddings.node_vectors import NodeVectors, frozen_zeros


class VectorClassifier(NodeVectors):
    """Node vectors, learnt without labels, and a logistic regression on them."""

    multi_label: Tensor

    def _add_classifier(self, out_channels: int) -> None:
        self.out_channels = check_out_channels(out_channels)
        self.weight = frozen_zeros(self.embedding_dim, out_channels)
        self.bias = frozen_zeros(out_channels)
        self.register_buffer("multi_label", torch.tensor(False))

    def forward(  # type: ignore[override]
        self,
        x: Tensor | None = None,
        edge_index: Tensor | None = None,
        *,
        n_id: Tensor | None = None,
    ) -> Tensor:
        """Returns the logits of some nodes.

        Args:
            x: Ignored.
            edge_index: Ignored, so that the model drops into a GNN's place.
            n_id: The nodes; by default all.
        """
        vectors = self.table if n_id is None else self.embed(n_id=n_id)
        return vectors @ self.weight + self.bias

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.out_channels})"


class GraphEmb(VectorClassifier, DeepWalk):
    """The baseline GraphEmb of `Yang et al. 2016 <https://arxiv.org/abs/1603.08861>`_: a linear
    classifier on :class:`DeepWalk`.

    Args:
        num_nodes: The number of nodes.
        out_channels: The number of classes.
        embedding_dim: The width of the vectors.
        walk_length: Nodes in each walk.
        window_size: A node and its context are less than this many steps apart.
        walks_per_node: Walks from each node; ``None`` chooses by the mean degree.
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        num_negatives: The weight of the noise. More keeps many small groups apart.
        directed: Whether walks follow edges only from source to target.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import GraphEmb, fit, predict
        >>> data = KarateClub()[0]
        >>> model = GraphEmb(data.num_nodes, 4, embedding_dim=16)
        >>> history = fit(model, data, seed=0)
        >>> tuple(predict(model, data).shape)
        (34, 4)
    """

    def __init__(
        self,
        num_nodes: int,
        out_channels: int,
        *,
        embedding_dim: int = 128,
        walk_length: int = 20,
        window_size: int = 6,
        walks_per_node: int | None = None,
        p: float = 1.0,
        q: float = 1.0,
        num_negatives: float = 4.0,
        directed: bool = False,
    ) -> None:
        super().__init__(
            num_nodes,
            embedding_dim,
            walk_length=walk_length,
            window_size=window_size,
            walks_per_node=walks_per_node,
            p=p,
            q=q,
            num_negatives=num_negatives,
            directed=directed,
        )
        self._add_classifier(out_channels)


class GloVeEmb(VectorClassifier, GraphGloVe):
    """A linear classifier on :class:`GraphGloVe`.

    Args:
        num_nodes: The number of nodes.
        out_channels: The number of classes.
        embedding_dim: The width of the vectors.
        max_distance: The cap on the length :math:`g` of a shortest path.
        weighting: ``"balanced"`` gives a node's pairs at each distance the same total weight,
            ``"inverse"`` each pair :math:`1 / g`, and ``"uniform"`` each pair 1.
        max_pairs: How many pairs a node keeps at each distance. Past that it keeps a sample.
        max_score: The squared length of the vectors, and so the largest product. Below 1 it
            regularises: a sparse graph has too few pairs to fix the vectors otherwise.
        num_negatives: The weight of the random pairs against the near ones.
        num_rounds: How many steps each vector takes.
        directed: Whether paths follow edges only from source to target.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import GloVeEmb, fit, predict
        >>> data = KarateClub()[0]
        >>> model = GloVeEmb(data.num_nodes, 4, embedding_dim=16)
        >>> history = fit(model, data, seed=0)
        >>> tuple(predict(model, data).shape)
        (34, 4)
    """

    def __init__(
        self,
        num_nodes: int,
        out_channels: int,
        *,
        embedding_dim: int = 128,
        max_distance: int = 2,
        weighting: str = "balanced",
        max_pairs: int = 64,
        max_score: float = 0.35,
        num_negatives: float = 4.0,
        num_rounds: int = 60,
        directed: bool = True,
    ) -> None:
        super().__init__(
            num_nodes,
            embedding_dim,
            max_distance=max_distance,
            weighting=weighting,
            max_pairs=max_pairs,
            max_score=max_score,
            num_negatives=num_negatives,
            num_rounds=num_rounds,
            directed=directed,
        )
        self._add_classifier(out_channels)
