"""The sum of the leaves that rows reach in an ensemble of decision trees."""

from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_BLOCK = 256  # rows that go through one tree together, so that it stays in the cache


def sum_leaves(x: Tensor, roots: Tensor, splits: Tensor, limits: Tensor, leaves: Tensor) -> Tensor:
    """``[n, C]`` for ``[n, D]`` rows.

    A split ``s`` is the row ``(column, left, right)`` of ``splits``, and leads left where that
    column is at most ``limits[s]``. A root or a child below 0 is the leaf ``~child``.
    """
    out = torch.zeros(len(x), leaves.size(1))
    parallel_for(_sum_leaves, len(x), x, roots, splits, limits, leaves, out, grain=_BLOCK)
    return out


@jit
def _sum_leaves(
    begin: int, end: int, x: Any, roots: Any, splits: Any, limits: Any, leaves: Any, out: Any
) -> None:
    for first in range(begin, end, _BLOCK):
        for root in roots:
            for row in range(first, min(first + _BLOCK, end)):
                at = root
                while at >= 0:
                    at = splits[at, 1 + (x[row, splits[at, 0]] > limits[at])]
                for column in range(out.shape[1]):
                    out[row, column] += leaves[~at, column]
