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
        """Returns the logits of the nodes ``n_id``. ``x`` and ``edge_index`` are ignored."""
        vectors = self.table if n_id is None else self.embed(n_id=n_id)
        return vectors @ self.weight + self.bias

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.out_channels})"


class GraphEmb(VectorClassifier, DeepWalk):
    """The baseline GraphEmb of `Yang et al. 2016 <https://arxiv.org/abs/1603.08861>`_: a linear
    classifier with ``out_channels`` classes on :class:`DeepWalk`, whose arguments it takes."""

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
    """A linear classifier with ``out_channels`` classes on :class:`GraphGloVe`, whose arguments it
    takes."""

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
