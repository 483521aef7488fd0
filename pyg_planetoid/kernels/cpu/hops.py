# mypy: allow-untyped-defs, allow-incomplete-defs
"""Personalised PageRank of a few columns over a large graph, in one pass for each hop."""

from typing import Any

import numpy as np
import torch
from numba import float32, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.lanes import LANES, load, mix, store
from pyg_planetoid.kernels.cpu.memory import large_empty, prefetch
from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for

_AHEAD = 48  # edges between asking for a row and using it
_GRAIN = 2048


def hops(csr: tuple[Any, ...], x: Tensor, root: Tensor, restart: float, count: int) -> Tensor:
    """``GraphSmoother.spread`` of all nodes.

    Args:
        csr: The offsets, targets and weights of a ``Graph``.
        x: ``[N, D]`` float32 or bfloat16, with 1 to ``LANES`` columns.
        root: ``[N, 1]``, the square root of 1 more than each degree.
        restart: The chance that a walk ends at a hop.
        count: The number of hops, at least 1.
    """
    # The lanes past a row's end read the next row, so the last one has some room behind it.
    *sides, start = (large_empty((x.numel() + LANES,), x.dtype, x.device) for _ in range(3))
    start[: x.numel()].view(x.shape).copy_(x)
    root, width, reached = root.view(-1), x.size(1), start
    parallel_for(_scale, len(x), width, _bits(start), going := root.reciprocal(), grain=_GRAIN)
    going.square_().mul_(1 - restart)
    for hop in range(count):
        out = sides[hop % 2]
        args = _bits(reached), _bits(start), going, restart, _bits(out)
        parallel_for(_hop, len(x), *csr, width, *args, grain=_GRAIN)
        reached = out
    parallel_for(_scale, len(x), width, _bits(reached), root, grain=_GRAIN)
    return reached[: x.numel()].view(x.shape)


def _bits(x: Tensor) -> Tensor:
    return x.view(torch.uint16) if x.dtype == torch.bfloat16 else x


@jit
def _scale(begin, end, columns, x, factors):
    total, rounded, width = np.empty(LANES, np.float32), np.empty(LANES, x.dtype), uint64(columns)
    for node in range(uint64(begin), uint64(end)):
        load(total, x, node * width)
        mix(total, factors[node], 0, total, 0)
        _write(total, rounded, x, node * width, width)


@jit
def _hop(begin, end, rowptr, col, weight, columns, reached, start, going, restart, out):
    total, rounded = np.empty(LANES, np.float32), np.empty(LANES, out.dtype)
    width, last = uint64(columns), uint64(len(col) - 1)
    for node in range(uint64(begin), uint64(end)):
        load(total, reached, node * width)
        for edge in range(uint64(rowptr[node]), uint64(rowptr[node + uint64(1)])):
            ahead = uint64(col[min(edge + uint64(_AHEAD), last)]) * width
            prefetch(reached, ahead)
            prefetch(reached, ahead + uint64(LANES - 1))
            factor = float32(1) if weight is None else weight[edge]
            mix(total, 1, factor, reached, uint64(col[edge]) * width)
        mix(total, going[node], restart, start, node * width)
        _write(total, rounded, out, node * width, width)


@inline_function
def _write(total, rounded, out, first, width):
    store(total, rounded)
    for j in range(width):
        out[first + j] = rounded[j]
