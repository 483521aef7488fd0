"""What the three Planetoid models share."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.feature_scaler import Features, FeatureScaler
from pyg_planetoid.data.labels import check_out_channels
from pyg_planetoid.data.numbers import check_count, check_ratio
from pyg_planetoid.data.streamed_features import StreamedFeatures, learn_features
from pyg_planetoid.nn.layers import InputLinear, Layers, is_readable
from pyg_planetoid.planetoid.context_loss import pair_loss
from pyg_planetoid.planetoid.linear_term import LinearTerm
from pyg_planetoid.planetoid.unused_inputs import UnusedInputs
from pyg_planetoid.sampler.context import Context


class PlanetoidModel(torch.nn.Module):
    r"""A linear layer on :math:`[h^k(x), h^l(e)]`, kept as one layer for each branch.

    A subclass says where the embedding :math:`e` comes from. Methods that take ``inputs`` want
    the result of :meth:`prepare`, which can be indexed by node, so that a training loop scales
    its features once. They do not check ``n_id``, and so never wait for a GPU.
    """

    multi_label: Tensor
    supports_edge_weight = supports_edge_attr = supports_norm_batch = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int,
        embedding_dim: int,
        feature_layers: int,
        embedding_layers: int,
        dropout: float,
        negative_slope: float,
    ) -> None:
        super().__init__()
        self.out_channels = check_out_channels(out_channels)
        self.hidden_channels = check_count("hidden_channels", hidden_channels)
        self.embedding_dim = embedding_dim
        self.feature_layers = check_count("feature_layers", feature_layers, minimum=0)
        self.embedding_layers = check_count("embedding_layers", embedding_layers, minimum=0)
        self.dropout = check_ratio("dropout", dropout)
        self.negative_slope = check_ratio("negative_slope", negative_slope)

        self.scaler = FeatureScaler()
        self.feature_branch = self._layers(in_channels, hidden_channels, feature_layers)
        self.feature_out = InputLinear(hidden_channels, out_channels) if feature_layers else None
        self.embedding_branch = self._layers(embedding_dim, hidden_channels, embedding_layers)
        self.embedding_out = InputLinear(self.embedding_branch.out_channels, out_channels)
        self.linear = LinearTerm()
        self.unused = UnusedInputs()
        self.register_buffer("multi_label", torch.tensor(False))

    def reset_parameters(self) -> None:
        """Resets all learnable parameters, and what ``fit`` stored."""
        self.scaler.reset_parameters()
        self.multi_label.fill_(False)
        self.reset_weights()

    def reset_weights(self) -> None:
        """Resets the layers and any table, but keeps what the scaler knows of the features."""
        for child in self.children():
            if isinstance(child, Layers | InputLinear):
                child.reset_parameters()
        self.linear = LinearTerm().to(self.device)

    def forward(
        self,
        x: Tensor | None = None,
        edge_index: Any = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        num_sampled_nodes_per_hop: list[int] | None = None,
        num_sampled_edges_per_hop: list[int] | None = None,
        *,
        n_id: Tensor | None = None,
    ) -> Tensor:
        """Returns the logits of all rows. It takes what PyG's ``GCN`` takes, but reads no edges.

        Args:
            x: Features, dense or sparse, raw or normalised.
            edge_index: Ignored, so that the model drops into a GNN's loop.
            edge_weight: Ignored.
            edge_attr: Ignored.
            batch: Ignored.
            batch_size: Ignored.
            num_sampled_nodes_per_hop: Ignored. The seeds are the first rows, as in any batch.
            num_sampled_edges_per_hop: Ignored.
            n_id: Which nodes the rows are; by default all, in order.
        """
        n_id = self.check_nodes(x, n_id)
        inputs = self.prepare(x)
        return self.unused(self.logits(inputs, n_id), x if inputs is None else None)

    def embed(self, x: Tensor | None = None, *, n_id: Tensor | None = None) -> Tensor:
        """Returns the embeddings :math:`e`.

        Args:
            x: The features, for a model that embeds them.
            n_id: Which nodes, for a model with a table; by default all.
        """
        raise NotImplementedError

    def context_loss(
        self,
        context: Context,
        x: Tensor | None = None,
        *,
        context_table: torch.nn.Module | None = None,
    ) -> Tensor:
        r"""The mean of :math:`-\log \sigma(\gamma \, w_c^\top e_i)` over ``context``.

        Args:
            context: Sampled triples. If they were drawn on a batch with ``n_id``, a table's rows
                are those of ``n_id``.
            x: The features of the graph or batch on which ``context`` was drawn, for a model that
                embeds features.
            context_table: An ``Embedding`` that holds the paper's separate vectors :math:`w`.
                Without it, :math:`w_c` is :math:`e_c`.
        """
        pair_index, sign = context["pair_index"].to(self.device), context["sign"].to(self.device)
        ids = context["pair_id"].T.to(self.device) if "pair_id" in context else None
        if context_table is not None:
            z = self._embed_nodes(x, pair_index[0], None if ids is None else ids[0])
            return pair_loss(z, context_table((pair_index if ids is None else ids)[1]), sign)
        z = self._embed_nodes(x, pair_index.reshape(-1), None if ids is None else ids.reshape(-1))
        return pair_loss(z[: len(sign)], z[len(sign) :], sign)

    def prepare(self, x: Tensor | None, *, fit: bool = False) -> Any:
        """Scales features once, so that a loop need not.

        Args:
            x: The features.
            fit: Whether to learn the columns' scales from ``x`` first, as ``fit`` does.
        """
        if isinstance(x, Features):
            return x
        if isinstance(x, StreamedFeatures):
            return x.whole()
        if x is None:
            raise ValueError(f"{type(self).__name__} needs the features 'x'; PlanetoidG needs none")
        return learn_features(self.scaler, x) if fit else self.scaler(x)

    def check_nodes(self, x: Tensor | None, n_id: Tensor | None) -> Tensor | None:
        """Returns ``n_id`` if the model can answer for these rows."""
        return n_id

    def embedding_of(self, inputs: Any, n_id: Tensor | None) -> Tensor:
        raise NotImplementedError

    def branches(self, inputs: Any, embedding: Tensor) -> list[Tensor]:
        """The logits of the embedding branch, and of the feature branch if there is one."""
        rows = embedding.size(0)
        parts = [_through(self.embedding_branch, self.embedding_out, embedding, rows)]
        if self.feature_out is not None:
            parts.append(_through(self.feature_branch, self.feature_out, inputs, rows))
        return parts

    def logits(self, inputs: Any, n_id: Tensor | None) -> Tensor:
        return self.classify(inputs, self.embedding_of(inputs, n_id))

    def classify(self, inputs: Any, embedding: Tensor) -> Tensor:
        """The logits of nodes with these features and embeddings."""
        first, *others = self.branches(inputs, embedding)
        return self.linear(sum(others, first), inputs, embedding)

    @property
    def device(self) -> torch.device:
        """Where the layers are. A table may be elsewhere."""
        return self.embedding_out.bias.device

    def move_layers(self, device: torch.device | str) -> None:
        """Moves all but what has a row for each node, of which a call then fetches its own rows.

        Args:
            device: Where the layers go.
        """
        for child in self.children():
            child.to(device)

    def linear_layers(self) -> list[InputLinear]:
        return [module for module in self.modules() if isinstance(module, InputLinear)]

    @property
    def sparse(self) -> bool:
        """Whether tables, and layers over very many features, have sparse gradients."""
        return self.embedding_out.sparse

    @sparse.setter
    def sparse(self, sparse: bool) -> None:
        for layer in self.linear_layers():
            layer.sparse = bool(sparse)

    def _embed_nodes(self, x: Tensor | None, rows: Tensor, n_id: Tensor | None) -> Tensor:
        """The embeddings of ``rows`` of ``x``, which in a batch are the nodes ``n_id``."""
        raise NotImplementedError

    def _layers(self, in_channels: int, channels: int, num_layers: int) -> Layers:
        return Layers(in_channels, channels, num_layers, self.dropout, self.negative_slope)


def _through(branch: Layers, out: InputLinear, x: Any, rows: int) -> Tensor:
    """``out(branch(x))``. The default recipe gives many a branch the weight 0."""
    if torch.is_grad_enabled() or not (len(branch) and is_readable(out.weight)) or out.weight.any():
        return out(branch(x))
    return out.bias.repeat(rows, 1)


def hidden_layers(given: int | None, num_layers: int | None, usual: int, least: int = 0) -> int:
    """The depth of a branch. ``num_layers`` counts the output layer too, as in PyG's models."""
    if given is not None:
        return given
    return usual if num_layers is None else max(check_count("num_layers", num_layers) - 1, least)
