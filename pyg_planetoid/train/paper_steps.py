"""The two gradient steps of Algorithm 2. Each costs what its batch costs, and waits for no GPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.sampler.context import Context

#: The rates of one row's triples in a batch add up to this at most. Their gradients are all taken
#: at the same point, so without a limit a hub would overshoot.
_MAX_ROW_RATE = 1.0
#: No step moves the layers further than this.
_MAX_STEP = 1.0
JOINT = 1.0


class Steps:
    """Plain SGD on a model, and on the context vectors w that only training needs."""

    def __init__(self, model: PlanetoidModel, inputs: Any, num_nodes: int) -> None:
        self.model, self.inputs = model, inputs
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.w = model.embedding_out.bias.new_zeros(num_nodes, model.embedding_dim)
        self._counts = self.w.new_zeros(num_nodes)

    def supervised(self, batch: Labels, lr: float) -> Tensor:
        rows = self._rows(batch.index)
        parts = self.model.branches(rows, self.model.embedding_of(rows, batch.index))
        loss = _cross_entropy(sum(parts[1:], parts[0]), batch)
        if len(parts) > 1:
            total = JOINT * loss + sum(_cross_entropy(part, batch) for part in parts)
        else:
            total = loss
        self._descend(total, lr)
        return loss.detach()

    def context(self, context: Context, lr: float, embedder_lr: float) -> None:
        (i, c), sign = context["pair_index"], context["sign"]
        free = isinstance(self.model, TransductiveModel)
        e = (
            self.model.table.detach().index_select(0, i)
            if free
            else self.model.embedding_of(self._rows(i), i)
        )
        w = self.w.index_select(0, c)
        with torch.no_grad():
            pull = sign * torch.sigmoid(-sign * (e * w).sum(dim=1))
            self._add_rows(self.w, c, pull, e, lr)
            if free:
                self._add_rows(self.model.table, i, pull, w, lr)
        if not free:
            self._descend(e, embedder_lr, -pull[:, None] * w)

    def _rows(self, nodes: Tensor) -> Any:
        return None if self.inputs is None else self.inputs[nodes]

    def _add_rows(
        self, table: Tensor, rows: Tensor, pull: Tensor, vectors: Tensor, lr: float
    ) -> None:
        counts = self._counts.index_add_(0, rows, torch.ones_like(pull)).index_select(0, rows)
        self._counts.index_fill_(0, rows, 0)
        rate = (_MAX_ROW_RATE / counts).clamp_(max=lr)
        table.index_add_(0, rows, (rate * pull)[:, None] * vectors)

    def _descend(self, out: Tensor, lr: float, grad: Tensor | None = None) -> None:
        grads = torch.autograd.grad(out, self.parameters, grad, allow_unused=True)
        used = [(p, g) for p, g in zip(self.parameters, grads, strict=True) if g is not None]
        with torch.no_grad():
            norm = torch.nn.utils.get_total_norm(
                [g._values() if g.is_sparse else g for _, g in used]
            )
            rate = -(_MAX_STEP / norm).clamp_(max=lr)
            for p, g in used:
                if g.is_sparse:
                    p.index_add_(0, g._indices()[0], g._values() * rate)
                else:
                    p.addcmul_(g, rate)


def _cross_entropy(logits: Tensor, batch: Labels) -> Tensor:
    if batch.multi_label:
        return F.binary_cross_entropy_with_logits(logits, batch.y, reduction="sum") / len(batch)
    return F.cross_entropy(logits, batch.y)
