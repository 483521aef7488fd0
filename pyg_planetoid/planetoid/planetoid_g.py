"""Planetoid-G."""

from torch import Tensor

from pyg_planetoid.planetoid.transductive import TransductiveModel


class PlanetoidG(TransductiveModel):
    r"""Planetoid for graphs without features, from `"Revisiting Semi-Supervised Learning with
    Graph Embeddings" <https://arxiv.org/abs/1603.08861>`_.

    .. math::
        p(y \mid e) = \mathrm{softmax}\left(W \, h^l(e)\right)

    The arguments are those of :class:`PlanetoidT`. Any ``x`` is ignored.
    """

    def __init__(
        self,
        num_nodes: int,
        out_channels: int,
        *,
        hidden_channels: int = 128,
        embedding_dim: int = 128,
        embedding_layers: int = 1,
        dropout: float = 0.3,
        negative_slope: float = 0.0,
        sparse: bool = False,
    ) -> None:
        super().__init__(
            num_nodes,
            0,
            out_channels,
            hidden_channels=hidden_channels,
            embedding_dim=embedding_dim,
            feature_layers=0,
            embedding_layers=embedding_layers,
            dropout=dropout,
            negative_slope=negative_slope,
        )
        self.sparse = sparse

    def prepare(self, x: Tensor | None, *, fit: bool = False) -> None:
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.out_channels})"
