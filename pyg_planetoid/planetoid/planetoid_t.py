"""Planetoid-T."""

from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.planetoid.model import hidden_layers
from pyg_planetoid.planetoid.transductive import TransductiveModel


class PlanetoidT(TransductiveModel):
    r"""Transductive Planetoid, from `"Revisiting Semi-Supervised Learning with Graph Embeddings"
    <https://arxiv.org/abs/1603.08861>`_: features, and a free embedding for each node.

    .. math::
        p(y \mid x, e) = \mathrm{softmax}\left(W \, [h^k(x), h^l(e)]\right)

    The default recipe of :func:`fit` also fills two terms that are otherwise 0: ``linear``, the
    weights :math:`U, V` of its self-trained classifier, and ``node_bias``, the row :math:`b_i`
    that smoothing over the graph adds for node :math:`i`. A fitted model's logits are

    .. math::
        W \, [h^k(x_i), h^l(e_i)] + U x_i + V e_i + b_i

    Here :math:`x` is the scaled features. :func:`predict` also labels nodes that came later.

    Args:
        num_nodes: The number of nodes.
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.
        hidden_channels: The width of the layers :math:`h`.
        embedding_dim: The width of :math:`e`.
        feature_layers: :math:`k`, at least 1, and by default 1.
        embedding_layers: :math:`l`, by default 1.
        num_layers: The depth as PyG's models count it, with the output layer. It sets
            those of :math:`k` and :math:`l` that are not given to one less.
        dropout: The share of each branch's input to drop in training.
        negative_slope: The slope of the activation below 0; the paper's ReLU has 0.
        sparse: Whether the table has sparse gradients, as ``torch.nn.Embedding`` can.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidT, fit
        >>> data = KarateClub()[0]
        >>> model = PlanetoidT(data.num_nodes, data.num_features, 4)
        >>> history = fit(model, data, steps=10, seed=0)
        >>> model(data.x, data.edge_index).shape
        torch.Size([34, 4])
    """

    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int = 64,
        embedding_dim: int = 64,
        feature_layers: int | None = None,
        embedding_layers: int | None = None,
        num_layers: int | None = None,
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
            feature_layers=check_count(
                "feature_layers", hidden_layers(feature_layers, num_layers, 1, least=1)
            ),
            embedding_layers=hidden_layers(embedding_layers, num_layers, 1),
            dropout=dropout,
            negative_slope=negative_slope,
        )
        self.num_layers, self.sparse = num_layers, sparse

    @property
    def in_channels(self) -> int:
        return self.linear_layers()[0].in_channels

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.in_channels}, {self.out_channels})"
