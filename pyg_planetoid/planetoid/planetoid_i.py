"""Planetoid-I."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.planetoid.model import PlanetoidModel, hidden_layers


class PlanetoidI(PlanetoidModel):
    r"""Inductive Planetoid, from `"Revisiting Semi-Supervised Learning with Graph Embeddings"
    <https://arxiv.org/abs/1603.08861>`_. The embedding is computed from features, so the model
    labels nodes that it has never seen, with no graph.

    .. math::
        e = h^{l_1}(x), \qquad p(y \mid x) = \mathrm{softmax}\left(W \, [h^k(x), h^{l_2}(e)]\right)

    The default recipe of :func:`fit` also fills a term that is otherwise 0: ``linear``, the weights
    :math:`U, V` of its self-trained classifier. With :math:`x` the scaled features, a fitted
    model's logits are

    .. math::
        W \, [h^k(x), h^{l_2}(e)] + U x + V e

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.
        hidden_channels: The width of the layers :math:`h^k` and :math:`h^{l_2}`.
        embedding_dim: The width of :math:`e`.
        encoder_layers: :math:`l_1`, at least 1, and by default 1.
        feature_layers: :math:`k`. With 0 there is no feature branch. By default it is 1, and 0
            with an ``encoder``.
        embedding_layers: :math:`l_2`.
        num_layers: The depth as PyG's models count it, with the output layer. It sets
            those of :math:`k` and :math:`l_1` that are not given to one less.
        dropout: The share of each branch's input to drop in training.
        negative_slope: The slope of the activation below 0; the paper's ReLU has 0.
        sparse: Whether a layer over more than 32,768 features has sparse gradients.
        encoder: Any module from a batch of rows of ``x``, of any shape and type, to ``[B, D]``
            vectors. It takes the place of the feature layers. ``reset_parameters`` and ``fit``
            do not reset it, so it may be pretrained.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidI, fit
        >>> data = KarateClub()[0]
        >>> model = PlanetoidI(data.num_features, 4)
        >>> history = fit(model, data, steps=10, seed=0)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int = 64,
        embedding_dim: int = 64,
        encoder_layers: int | None = None,
        feature_layers: int | None = None,
        embedding_layers: int = 0,
        num_layers: int | None = None,
        dropout: float = 0.3,
        negative_slope: float = 0.75,
        sparse: bool = False,
        encoder: torch.nn.Module | None = None,
    ) -> None:
        if encoder is not None and feature_layers:
            raise ValueError("'feature_layers' must be 0 with an 'encoder', which replaces them")
        super().__init__(
            in_channels,
            out_channels,
            hidden_channels=hidden_channels,
            embedding_dim=check_count("embedding_dim", embedding_dim),
            feature_layers=hidden_layers(feature_layers, num_layers, 1) if encoder is None else 0,
            embedding_layers=embedding_layers,
            dropout=dropout,
            negative_slope=negative_slope,
        )
        encoder_layers = hidden_layers(encoder_layers, num_layers, 1, least=1)
        self.encoder_layers = check_count("encoder_layers", encoder_layers)
        self.encoder = encoder
        width = in_channels if encoder is None else -1
        self.embedder = self._layers(width, embedding_dim, encoder_layers)
        self.num_layers, self.sparse = num_layers, sparse

    @property
    def in_channels(self) -> int:
        first: InputLinear = self.embedder[0]  # type: ignore[assignment]
        return first.in_channels if self.encoder is None else -1

    def embed(self, x: Tensor | None = None, *, n_id: Tensor | None = None) -> Tensor:
        """Returns the embeddings of the rows of ``x``.

        Args:
            x: The features.
            n_id: Ignored.
        """
        return self.embedding_of(self.prepare(x), n_id)

    def prepare(self, x: Tensor | None, *, fit: bool = False) -> Any:
        if self.encoder is None or x is None:
            return super().prepare(x, fit=fit)
        if getattr(x, "layout", torch.strided) != torch.strided:
            raise TypeError("'x' must be dense for an 'encoder', which reads it row by row")
        return x

    def embedding_of(self, inputs: Any, n_id: Tensor | None) -> Tensor:
        if self.encoder is None:
            return self.embedder(inputs)
        if isinstance(inputs, Tensor):
            like = next(self.encoder.parameters(), inputs) if inputs.is_floating_point() else inputs
            inputs = inputs.to(self.device, like.dtype)
        return self.embedder(self.encoder(inputs))

    def _embed_nodes(self, x: Any, rows: Tensor, n_id: Tensor | None) -> Tensor:
        if isinstance(x, Tensor) and x.layout == torch.strided:
            return self.embed(x[rows.to(x.device)].to(self.device))
        inputs = self.prepare(x)
        if self.encoder is None and isinstance(inputs.words, SparseRows):  # kernels check no rows
            check_node_ids("context", rows, len(inputs.words))
        return self.embedding_of(inputs[rows], None)

    def __repr__(self) -> str:
        encoder = "" if self.encoder is None else f", encoder={type(self.encoder).__name__}"
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}{encoder})"
