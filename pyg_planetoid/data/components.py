"""Latent semantic analysis: the few directions in which the rows of a wide table differ most."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.sparse_rows import SparseRows

#: A table with at most this many columns in use is narrow, and is not reduced.
NARROW_TABLE = 128
_SPARE, _POWER_STEPS = 8, 2
_ROWS, _COLUMNS = 30_000, 20_000  # the most that are looked at


class Components:
    """Splits scaled features into columns to keep and principal components of the rest.

    The columns of a narrow table are kept, and so are a few continuous ones beside words. The
    others are first weighted by how rare they are, as in tf-idf.

    Args:
        inputs: Scaled features.
        nodes: The rows to learn from.
        rank: The most components to find.

    Attributes:
        kept: The columns that stay as they are.
        columns: Those that the components are made of.
        axes: ``[len(columns), rank]``, the strongest first.
    """

    def __init__(self, inputs: Any, nodes: Tensor, rank: int) -> None:
        nodes = nodes[:: 1 + len(nodes) // _ROWS]
        x: Features = inputs[nodes]
        self.width, device = x.width, x.columns.device
        counts = torch.zeros(x.width, device=device)
        if isinstance(x.words, SparseRows):
            used, words = x.words.without_unused_columns()
            counts[used.to(device)] = (
                words.col[words.value != 0].bincount(minlength=len(used)).to(counts)
            )
        counts[x.columns] = len(nodes)
        self.kept = counts.nonzero().view(-1)
        if len(self.kept) > NARROW_TABLE:
            self.kept = x.columns[: 0 if len(x.columns) > NARROW_TABLE else None]
        counts[self.kept] = 0
        common = counts.argsort(descending=True, stable=True)[:_COLUMNS]
        self.columns = common[counts[common] > 0]
        self.axes = counts.new_empty(len(self.columns), 0)
        if not (rank and len(self.columns)):
            return

        # Columns that are left out all go to one more, whose weight is 0.
        place = torch.full_like(counts, len(self.columns), dtype=torch.long)
        place[self.columns] = torch.arange(len(self.columns), device=device)
        narrow = None
        if isinstance(x.words, SparseRows):
            col = place[used.to(device)].to(words.col)[words.col]
            narrow = replace(words, col=col, num_cols=len(self.columns) + 1)
        weight = (len(nodes) / counts[self.columns]).log().add(1)
        weight = torch.cat([weight, weight.new_zeros(1)])[:, None]
        numbers = (
            x.numbers if narrow is not None or x.numbers is None else x.numbers[:, self.columns]
        )
        compact = Features(narrow, numbers, place[x.columns], len(weight))
        self.axes = _principal_axes(compact, weight, rank)[:-1]

    def projection(self, rank: int | None = None) -> Tensor:
        """``[F, rank]``: features times this are their components."""
        axes = self.axes[:, :rank]
        return axes.new_zeros(self.width, axes.size(1)).index_put_((self.columns,), axes)


def _principal_axes(x: Features, weight: Tensor, rank: int) -> Tensor:
    """Those of ``x`` with its columns times ``weight``, by subspace iteration."""

    @torch.enable_grad()
    def covariance_times(axes: Tensor) -> Tensor:
        scaled = axes.requires_grad_() * weight
        scores = x.matmul(scaled if x.words is not None else scaled[:-1])
        return torch.autograd.grad((scores * (scores - scores.mean(dim=0)).detach()).sum(), axes)[0]

    axes = torch.randn(len(weight), min(rank + _SPARE, len(weight) - 1), device=weight.device)
    for _ in range(_POWER_STEPS):
        axes = torch.linalg.qr(covariance_times(axes)).Q.contiguous()
    spanned = covariance_times(axes)
    return torch.linalg.svd(spanned, full_matrices=False).U[:, :rank] * weight
