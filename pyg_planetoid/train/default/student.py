"""The part of a Planetoid model that the default recipe trains by gradient."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.nn.feature_scaler import Features
from pyg_planetoid.nn.layers import Layers
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.train.chunks import in_chunks


class Student:
    """A model's layers, as a function of node ids. An embedding table is input, not a parameter.

    Args:
        model: The model.
        inputs: Its prepared features.
        num_nodes: The size of the graph.
        with_table: Whether a transductive model reads its table yet, or only its features.
    """

    def __init__(
        self, model: PlanetoidModel, inputs: Any, num_nodes: int, *, with_table: bool = False
    ) -> None:
        self.model, self.inputs = model, inputs
        self.nodes = torch.arange(num_nodes, device=model.multi_label.device)
        self._table = model.table.detach() if isinstance(model, TransductiveModel) else None
        self._features_only = self._table is not None and not with_table
        self.with_table = with_table
        self.informed = self._informed()

        self.encoder: torch.nn.Module | None = getattr(model, "encoder", None)
        skipped = ("table", "embedding_") if self._features_only else ("table",)
        state = model.state_dict(keep_vars=True)
        self._state = [
            value
            for name, value in state.items()
            if not name.startswith((*skipped, "node_bias", "scaler."))
        ]
        self.parameters = list(dict.fromkeys(value for value in self._state if value.requires_grad))
        self._start = self.snapshot()
        self._slopes = [child.slope for child in model.children() if isinstance(child, Layers)]

    def __call__(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors that context should shape, and the logits."""
        model, inputs = self.model, None if self.inputs is None else self.inputs[nodes]
        if self._features_only and model.feature_out is not None:
            hidden = model.feature_branch(inputs)
            return hidden, model.feature_out(hidden)
        hidden = model.embedding_of(inputs, nodes) if self._table is None else self._table[nodes]
        first, *others = model.branches(inputs, hidden)
        return hidden, sum(others, first)

    def logits(self, nodes: Tensor | None = None) -> Tensor:
        return in_chunks(
            self.model, lambda rows: self(rows)[1], self.nodes if nodes is None else nodes
        )

    def hidden(self) -> Tensor:
        """The centred vectors of all nodes."""
        vectors = in_chunks(self.model, lambda rows: self(rows)[0], self.nodes)
        return vectors.sub_(vectors.mean(dim=0))

    def snapshot(self) -> list[Tensor]:
        return [value.detach().clone() for value in self._state]

    @torch.no_grad()
    def restore(self, snapshot: list[Tensor]) -> None:
        for value, saved in zip(self._state, snapshot, strict=True):
            value.copy_(saved)

    def restart(self, *, rectified: bool = False) -> None:
        """Goes back to the untrained layers, with plain ReLUs if ``rectified``."""
        self.restore(self._start)
        for slope in self._slopes if rectified else []:
            slope.zero_()

    def _informed(self) -> Tensor:
        """1 for nodes that have any input, and 0 for those of which the model can know nothing."""
        if isinstance(self.inputs, Features) and self.inputs.filled is not None:
            return self.inputs.filled.to(self.nodes.device, torch.float32)
        return torch.ones_like(self.nodes, dtype=torch.float32)
