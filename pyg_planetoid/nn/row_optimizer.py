"""The optimiser of layers over very many features."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.runtime.ranks import Ranks

# Adagrad's steps only ever shrink, so they start larger than Adam's.
_RATE = 6.0


class RowAdagrad:
    """Adagrad with one sum of squares for each row of a weight whose gradient is sparse.

    A step costs what its rows hold, and the state is a number for each row, where Adam's is twice
    the weight. Rare features keep their full rate, while that of frequent ones falls.
    """

    def __init__(self, weight: Tensor, lr: float, decay: float) -> None:
        self._weight, self._lr, self._decay = weight, lr, decay
        self._squares = weight.new_zeros(len(weight), 1)
        self._moved = weight.new_zeros(len(weight), dtype=torch.bool)

    @torch.no_grad()
    def step(self) -> None:
        """Descends the gradient, with weight decay on the rows in use."""
        grad: Any = self._weight.grad
        if not grad.is_sparse:  # continuous columns, of which every row is in use
            grad = grad.to_sparse(1)
        if (grad._indices().diff() <= 0).any():  # mostly no row repeats, but torch cannot know
            grad = grad.coalesce()
        rows, slope = grad._indices()[0], grad._values()
        values = self._weight.index_select(0, rows)
        slope.add_(values, alpha=self._decay)
        squares = torch.linalg.vector_norm(slope, dim=1, keepdim=True).square_()
        squares.div_(slope.size(1)).add_(self._squares.index_select(0, rows))
        self._squares.index_copy_(0, rows, squares)
        values.addcmul_(slope, squares.add_(1e-16).rsqrt_(), value=-self._lr * _RATE)
        self._weight.index_copy_(0, rows, values)
        self._moved.index_fill_(0, rows, True)

    def merge(self, ranks: Ranks) -> None:
        ranks.average_rows([self._weight.detach(), self._squares], self._moved)
        self._moved.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"squares": self._squares}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._squares.copy_(state["squares"])
