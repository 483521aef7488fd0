"""The linear classifier that the default recipe adds to a Planetoid model's layers."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.feature_scaler import for_product
from pyg_planetoid.data.fitted_module import FittedModule


class LinearTerm(FittedModule):
    """Weights on the features and on the embedding. It holds none before ``fit``.

    Attributes:
        classes: The classes that had a training label, which are the columns of the weights.
    """

    classes: Tensor
    features: Tensor
    embedding: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("classes", torch.empty(0, dtype=torch.long))
        self.register_buffer("features", torch.empty(0))
        self.register_buffer("embedding", torch.empty(0))

    def add(self, *, features: Tensor | None = None, embedding: Tensor | None = None) -> None:
        for name, weight in (("features", features), ("embedding", embedding)):
            if weight is not None:
                held = getattr(self, name)
                setattr(self, name, held + weight if held.numel() else weight.clone())

    def forward(self, logits: Tensor, inputs: Any, embedding: Tensor) -> Tensor:
        """``logits`` with this term added."""
        parts = [
            x.matmul(for_product(weight) if isinstance(x, Tensor) else weight)
            for x, weight in ((inputs, self.features), (embedding, self.embedding))
            if weight.numel()
        ]
        if not parts:
            return logits
        total = sum(parts[1:], parts[0])
        if total.size(1) == logits.size(1):
            return logits + total
        return logits.index_add(1, self.classes, total)
