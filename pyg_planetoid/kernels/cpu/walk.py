# mypy: allow-untyped-defs, allow-incomplete-defs
"""Random walks."""

import numpy as np
import torch
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.rng import stream_of
from pyg_planetoid.kernels.cpu.step import first_order, second_order
from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for
from pyg_planetoid.kernels.tables import WalkTables

#: How many walks advance together. More would push each other's prefetches out of the cache.
BLOCK = 72


def walk(tables: WalkTables, start: Tensor, num_steps: int, seed: int) -> Tensor:
    """Walks from each of the int64 nodes ``start``. Walk ``i`` draws from stream ``i``."""
    out = np.empty((start.numel(), num_steps + 1), np.int64)
    grain = max(BLOCK // 2, 2048 // (num_steps + 1))
    parallel_for(_walk, len(out), *tables, start, seed, out, grain=grain)
    return torch.from_numpy(out)


@jit
def _walk(begin, end, rowptr, col, alias, weight, total, bias, start, seed, out):
    length, block = out.shape[1], min(BLOCK, end - begin)
    path = np.empty((length, block), np.uint32)
    streams, slots = np.empty(block, np.uint64), np.empty(block, np.int64)
    for first in range(begin, end, BLOCK):
        count = min(BLOCK, end - first)
        for lane in range(uint64(count)):
            index = uint64(first) + lane
            streams[lane], path[0, lane] = stream_of(seed, index), start[index]
            prefetch(rowptr, start[index])
        for step in range(1, length):
            take_step(rowptr, col, alias, weight, total, bias, streams, step, path, count, slots)
        for lane in range(uint64(count)):
            for position in range(uint64(length)):
                out[uint64(first) + lane, position] = path[position, lane]


@inline_function
def take_step(rowptr, col, alias, weight, total, bias, streams, step, path, count, slots):
    """Fills ``path[step, :count]``, inside a kernel. The first six arguments are the WalkTables.

    A walk is a column of the uint32 ``path``, and draws from its own entry of ``streams``.
    ``slots`` is int64 scratch space, as long as a row.
    """
    first_order(rowptr, col, alias, streams, step, path[step - 1], path[step], count, slots)
    if bias is not None and step > 1:
        second_order(rowptr, col, alias, weight, total, bias, streams, step, path, count, slots)
