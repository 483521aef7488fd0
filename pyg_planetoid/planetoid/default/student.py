"""The part of a Planetoid model that the default recipe trains by gradient."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.streamed_features import rows_of
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.nn.layers import Layers
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.ranks import Ranks


class Student:
    """A model's layers, as a function of node ids. An embedding table is input, not a parameter.

    Node ids, and results for many nodes, are on the device of ``nodes``. The layers may be on
    another, to which a call brings just its rows.

    Args:
        model: The model.
        inputs: Its prepared features.
        nodes: All nodes of the graph.
        ranks: The processes that train it together.
        with_table: Whether a transductive model reads its table yet, or only its features.
    """

    def __init__(
        self,
        model: PlanetoidModel,
        inputs: Any,
        nodes: Tensor,
        ranks: Ranks,
        *,
        with_table: bool = False,
    ) -> None:
        self.model, self.inputs, self.nodes, self.ranks = model, inputs, nodes, ranks
        self._table = model.table.detach() if isinstance(model, TransductiveModel) else None
        self._features_only = self._table is not None and not with_table
        self.with_table = with_table
        filled = getattr(inputs, "filled", None)
        #: 1 for nodes that have any input, and 0 for those of which the model can know nothing.
        self.informed = (torch.ones_like(nodes) if filled is None else filled).to(nodes).float()

        self.encoder: torch.nn.Module | None = getattr(model, "encoder", None)
        unused = ("embedding_",) if self._features_only else ()
        skipped = ("table", "node_bias", "multi_label", "scaler.", *unused)
        named = model.state_dict(keep_vars=True).items()
        self.state = list(dict.fromkeys(v for name, v in named if not name.startswith(skipped)))
        self.parameters = [value for value in self.state if value.requires_grad]
        self._start = self.snapshot()
        self._slopes = [child.slope for child in model.children() if isinstance(child, Layers)]

    def __call__(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors that context should shape, and the logits."""
        model, inputs = self.model, rows_of(self.inputs, nodes)
        if self._features_only and model.feature_out is not None:
            hidden = model.feature_branch(inputs)
            return hidden, model.feature_out(hidden)
        if self._table is None:
            hidden = model.embedding_of(inputs, nodes)
        else:
            hidden = self._table[nodes].to(model.device)
        first, *others = model.branches(inputs, hidden)
        return hidden, sum(others, first)

    def logits(self, nodes: Tensor | None = None) -> Tensor:
        nodes = self.nodes if nodes is None else nodes
        return in_chunks(self.model, lambda rows: self(rows)[1], nodes, self.ranks)

    def write_hidden(self, out: Tensor) -> None:
        """Writes the centred vectors of all nodes, turned to the width of ``out``."""
        width, turn = self.model.hidden_channels, None
        if width != out.size(1):
            turn = torch.nn.init.orthogonal_(torch.empty(width, out.size(1))).to(self.model.device)

        def vectors(rows: Tensor) -> Tensor:
            return self(rows)[0] if turn is None else self(rows)[0] @ turn

        in_chunks(self.model, vectors, self.nodes, self.ranks, out).sub_(out.mean(dim=0))

    def snapshot(self) -> list[Tensor]:
        return [value.detach().clone() for value in self.state]

    def restore(self, snapshot: list[Tensor]) -> None:
        copy_into(self.state, snapshot)

    def restart(self, *, rectified: bool = False) -> None:
        """Goes back to the untrained layers, with plain ReLUs if ``rectified``."""
        self.restore(self._start)
        for slope in self._slopes if rectified else []:
            slope.zero_()
