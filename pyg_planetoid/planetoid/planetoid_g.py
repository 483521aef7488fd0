"""Planetoid-G."""

from torch import Tensor

from pyg_planetoid.planetoid.model import hidden_layers
from pyg_planetoid.planetoid.transductive import TransductiveModel


class PlanetoidG(TransductiveModel):
    r"""Planetoid for graphs without features, from `"Revisiting Semi-Supervised Learning with
    Graph Embeddings" <https://arxiv.org/abs/1603.08861>`_.

    .. math::
        p(y \mid e) = \mathrm{softmax}\left(W \, h^l(e)\right)

    The default recipe of :func:`fit` also fills two terms that are otherwise 0: ``linear``, the
    weights :math:`V` of its self-trained classifier, and ``node_bias``, the row :math:`b_i`
    that smoothing over the graph adds for node :math:`i`. A fitted model's logits are

    .. math::
        W \, h^l(e_i) + V e_i + b_i

    Any ``x`` is ignored.

    Args:
        num_nodes: The number of nodes.
        out_channels: The number of classes.
        hidden_channels: The width of the layers :math:`h`.
        embedding_dim: The width of :math:`e`.
        embedding_layers: :math:`l`, by default 1.
        num_layers: The depth as PyG's models count it, with the output layer. It sets
            :math:`l`, if that is not given, to one less.
        dropout: The share of :math:`e` to drop in training.
        negative_slope: The slope of the activation below 0; the paper's ReLU has 0.
        sparse: Whether the table has sparse gradients, as ``torch.nn.Embedding`` can.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidG, fit
        >>> data = KarateClub()[0]
        >>> model = PlanetoidG(data.num_nodes, 4)
        >>> history = fit(model, data, steps=10, seed=0)
        >>> model().shape
        torch.Size([34, 4])
    """

    def __init__(
        self,
        num_nodes: int,
        out_channels: int,
        *,
        hidden_channels: int = 128,
        embedding_dim: int = 128,
        embedding_layers: int | None = None,
        num_layers: int | None = None,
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
            embedding_layers=hidden_layers(embedding_layers, num_layers, 1),
            dropout=dropout,
            negative_slope=negative_slope,
        )
        self.num_layers, self.sparse = num_layers, sparse

    def prepare(self, x: Tensor | None, *, fit: bool = False) -> None:
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.out_channels})"
