"""The two gradient steps of Algorithm 2. Each costs what its batch costs, and waits for no GPU."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.streamed_features import rows_of
from pyg_planetoid.nn.linear import cross_entropy
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.runtime.ranks import Ranks
from pyg_planetoid.sampler.context import Context

#: The rates of one row's triples in a batch add up to this at most. Their gradients are all taken
#: at the same point, so without a limit a hub would overshoot.
_MAX_ROW_RATE = 1.0


class PaperSteps:
    """Plain SGD on a model, and on the context vectors that only training needs.

    Args:
        model: The model, with sparse gradients turned on.
        inputs: The result of ``model.prepare``.
        num_nodes: The number of nodes.
        max_step: The furthest that one step may move a row of weights. It holds back a bias or a
            frequent word, whose gradient adds up over a batch, and leaves rare words the full rate.
        ranks: The processes whose triples add up to one context step.

    Attributes:
        w: ``[N, embedding_dim]``, the context vectors.
    """

    def __init__(
        self, model: PlanetoidModel, inputs: Any, num_nodes: int, max_step: float, ranks: Ranks
    ) -> None:
        self.model, self.inputs, self.max_step, self._ranks = model, inputs, max_step, ranks
        self.w = model.embedding_out.bias.new_zeros(num_nodes, model.embedding_dim)
        self._parameters = [p for p in model.parameters() if p.requires_grad]
        self._counts = self.w.new_zeros(num_nodes)

    def supervised(self, batch: Labels, lr: float, feature_lr: float) -> Tensor:
        """A step on -log p(y | x, e), which it returns, and on the same loss for each branch."""
        rows = rows_of(self.inputs, batch.index)
        branches = self.model.branches(rows, self.model.embedding_of(rows, batch.index))
        target = batch.y, batch.multi_label
        loss = total = cross_entropy(sum(branches[1:], branches[0]), *target)
        if len(branches) == 2:
            embedding, feature = (cross_entropy(logits, *target) for logits in branches)
            total = loss + embedding + feature_lr / lr * feature
        self._descend(total, None, lr, Ranks())
        return loss.detach()

    def context(self, context: Context, lr: float) -> None:
        """A step on the sum of -log σ(γ w_c · e_i) over the triples of ``context``."""
        (i, c), sign = context["pair_index"], context["sign"]
        table = self.model.table.detach() if isinstance(self.model, TransductiveModel) else None
        if table is None:
            e = self.model.embedding_of(rows_of(self.inputs, i), i)
        else:
            e = table.index_select(0, i)
        w = self.w.index_select(0, c)
        # The slope of the loss in w_c · e_i. By hand, it spares the tables a pass of autograd.
        slope = -sign * torch.sigmoid(-sign * (e.detach() * w).sum(dim=1))
        self._descend_rows(self.w, c, slope, e.detach(), lr)
        if table is None:
            self._descend(e, slope[:, None] * w, lr, self._ranks)
        else:
            self._descend_rows(table, i, slope, w, lr)

    def _descend_rows(
        self, table: Tensor, rows: Tensor, slope: Tensor, vectors: Tensor, lr: float
    ) -> None:
        rows, slope, vectors = self._ranks.concat(rows, slope, vectors)
        counts = self._counts.index_add_(0, rows, torch.ones_like(slope)).index_select(0, rows)
        self._counts.index_fill_(0, rows, 0)
        rate = (_MAX_ROW_RATE / counts).clamp_(max=lr)
        _add_rows(table, rows, (-rate * slope)[:, None] * vectors)

    @torch.no_grad()
    def _descend(self, output: Tensor, slope: Tensor | None, lr: float, ranks: Ranks) -> None:
        grads = torch.autograd.grad(output, self._parameters, slope, allow_unused=True)
        for parameter, grad in zip(self._parameters, grads, strict=True):
            if grad is None:
                continue
            grad = ranks.sum_rows(grad) if grad.is_sparse else ranks.sum(grad)
            values = grad._values() if grad.is_sparse else grad
            rate = -(self.max_step / values.norm(dim=-1, keepdim=True)).clamp_(max=lr)
            if grad.is_sparse:
                _add_rows(parameter, grad._indices()[0], values * rate)
            else:
                parameter.addcmul_(values, rate)


def _add_rows(table: Tensor, rows: Tensor, values: Tensor) -> None:
    """``table[rows] += values`` with repeats, by the call that has a fixed order on the device."""
    if table.is_cuda:
        table.index_put_((rows,), values, accumulate=True)
    else:
        table.index_add_(0, rows, values)
