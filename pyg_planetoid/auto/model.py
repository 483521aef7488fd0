"""The model of the method ``auto``."""

import json
from typing import Any

import torch
from torch import Tensor
from torch.nn import ModuleDict

from pyg_planetoid.auto.neighborhood import Neighborhood
from pyg_planetoid.data.edges import check_num_nodes
from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.known_nodes import KnownNodes
from pyg_planetoid.data.labels import check_out_channels
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.train.blueprint import add_parts, parts_of, to_json


class AutoClassifier(FittedModule, KnownNodes):
    """A blend of Planetoid and of classifiers on summaries of each node's neighbourhood.

    ``fit`` trains a small fixed set of candidates, and weighs them by their log-loss on held-out
    labels. It takes any graph: with or without features, directed, weighted or typed.

    Args:
        num_nodes: The number of nodes.
        out_channels: The number of classes.

    Attributes:
        logits: ``[N, out_channels]``, its answers for the graph of the fit.
        planetoid: The first candidate, a :class:`PlanetoidT` or :class:`PlanetoidG`.
        candidates: The others that got any weight, by name. With them it labels new nodes.
        correction: After a fit on labels of one class, what is added to the blend for the
            unlabelled nodes that stood for the rest.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import build_model, fit, predict
        >>> data = KarateClub()[0]
        >>> model = build_model("auto", data)
        >>> history = fit(model, data, seed=0)
        >>> predict(model, data).shape
        torch.Size([34, 4])
    """

    logits: Tensor
    correction: Tensor
    parts: Tensor
    multi_label: Tensor
    planetoid: TransductiveModel
    neighborhood: Neighborhood

    def __init__(self, num_nodes: int, out_channels: int) -> None:
        super().__init__()
        self.num_nodes = check_num_nodes(num_nodes)
        self.out_channels = check_out_channels(out_channels)
        self.register_buffer("logits", torch.empty(0))
        self.register_buffer("correction", torch.empty(0))
        self.register_buffer("parts", torch.empty(0, dtype=torch.uint8))
        self.register_buffer("multi_label", torch.tensor(False))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Forgets all that ``fit`` has learnt."""
        for name in list(self._modules):
            delattr(self, name)
        self.logits, self.correction = self.logits.new_empty(0), self.logits.new_empty(0)
        self.parts = self.parts.new_empty(0)
        self.candidates, self.blend = ModuleDict(), Blend().to(self.logits.device)

    def forward(
        self, x: Tensor | None = None, edge_index: Any = None, *, n_id: Tensor | None = None
    ) -> Tensor:
        """Returns the stored logits. For a graph that may have changed, call ``predict``.

        Args:
            x: Only its number of rows is read.
            edge_index: Ignored.
            n_id: Which nodes to answer for; by default all, in order.
        """
        self.check_fitted()
        if n_id is None:
            self.check_size(self.num_nodes if x is None else x.size(0))
            return self.logits.clone()
        self.check_ids(n_id)
        return self.logits[n_id.to(self.logits.device)]

    def embed(self, x: Tensor | None = None, *, n_id: Tensor | None = None) -> Tensor:
        """Returns Planetoid's embeddings.

        Args:
            x: Only its number of rows is read.
            n_id: Which nodes to answer for; by default all, in order.
        """
        self.check_fitted()
        return self.planetoid.embed(x, n_id=n_id)

    def check_fitted(self) -> None:
        if not len(self.logits):
            raise ValueError("'model' has not been trained; call fit() first")

    def describe_parts(self) -> None:
        """Notes the submodules that a fit has made, so that a ``state_dict`` can bring them."""
        self.parts = self.parts.new_tensor(list(to_json(parts_of(self)).encode()))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        parts = state_dict.get(prefix + "parts", self.parts).tolist()
        if parts != self.parts.tolist():
            self.reset_parameters()
            add_parts(self, json.loads(bytes(parts) or "{}"))
            self.to(self.logits.device).train(self.training)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def extra_repr(self) -> str:
        return f"{self.num_nodes}, {self.out_channels}"
