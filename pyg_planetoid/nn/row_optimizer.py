"""The optimiser of layers over very many features."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.kernels import kernel, kernel_device
from pyg_planetoid.runtime.checkpoint import copy_into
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
        self.state = [self._squares]

    @torch.no_grad()
    def step(self) -> None:
        """Descends the gradient, with weight decay on the rows in use."""
        grad: Any = self._weight.grad
        rows = None
        if grad.is_sparse:
            if (grad._indices().diff() <= 0).any():  # mostly no row repeats, but torch cannot know
                grad = grad.coalesce()
            rows, grad = grad._indices()[0], grad._values()
        given: Any = self._weight.detach(), self._squares, self._moved, rows, grad
        device = kernel_device(self._weight.device)
        parts: Any = [None if part is None else part.to(device) for part in given]
        kernel("adagrad", device).descend(*parts, self._lr * _RATE, self._decay)
        if device != self._weight.device:
            copy_into(given[:3], parts[:3])

    def merge(self, ranks: Ranks) -> None:
        ranks.average_rows([self._weight.detach(), self._squares], self._moved)
        self._moved.zero_()
