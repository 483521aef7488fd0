"""The sum of the leaves that rows reach in an ensemble of decision trees."""

from typing import Any

import numpy as np
import torch
from numba import uint64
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
    places, going = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.uint64)
    for first in range(begin, end, _BLOCK):
        count = uint64(min(_BLOCK, end - first))
        for root in roots:
            left = uint64(count if root >= 0 else 0)
            for lane in range(count):
                places[lane], going[lane] = root, lane
            while left:  # a level at a time, so that the rows' waits overlap and none branches
                busy, left = left, uint64(0)
                for k in range(busy):
                    lane = going[k]
                    at = uint64(places[lane])
                    is_right = x[uint64(first) + lane, uint64(splits[at, 0])] > limits[at]
                    places[lane], going[left] = splits[at, uint64(1 + is_right)], lane
                    left += uint64(places[lane] >= 0)
            for lane in range(count):
                row, leaf = uint64(first) + lane, uint64(~places[lane])
                for column in range(uint64(out.shape[1])):
                    out[row, column] += leaves[leaf, column]
