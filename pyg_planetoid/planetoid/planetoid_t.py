"""Planetoid-T."""

from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.planetoid.transductive import TransductiveModel


class PlanetoidT(TransductiveModel):
    r"""Transductive Planetoid, from `"Revisiting Semi-Supervised Learning with Graph Embeddings"
    <https://arxiv.org/abs/1603.08861>`_: features, and a free embedding for each node.

    .. math::
        p(y \mid x, e) = \mathrm{softmax}\left(W \, [h^k(x), h^l(e)]\right)

    Args:
        num_nodes: The number of nodes.
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.
        hidden_channels: The width of the layers :math:`h`.
        embedding_dim: The width of :math:`e`.
        feature_layers: :math:`k`, at least 1.
        embedding_layers: :math:`l`.
        dropout: The share of each branch's input to drop in training.
        negative_slope: The slope of the activation below 0; the paper's ReLU has 0.
        sparse: Whether the table has sparse gradients, as ``torch.nn.Embedding`` can.
    """

    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int = 64,
        embedding_dim: int = 64,
        feature_layers: int = 1,
        embedding_layers: int = 1,
        dropout: float = 0.35,
        negative_slope: float = 0.85,
        sparse: bool = False,
    ) -> None:
        super().__init__(
            num_nodes,
            in_channels,
            out_channels,
            hidden_channels=hidden_channels,
            embedding_dim=embedding_dim,
            feature_layers=check_count("feature_layers", feature_layers),
            embedding_layers=embedding_layers,
            dropout=dropout,
            negative_slope=negative_slope,
        )
        self.sparse = sparse

    @property
    def in_channels(self) -> int:
        return self.linear_layers()[0].in_channels

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.in_channels}, {self.out_channels})"
