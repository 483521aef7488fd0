# mypy: allow-untyped-defs, allow-incomplete-defs
"""Random walks."""

from collections.abc import Callable
from typing import Any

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
_GRAIN = 2048  # steps worth a thread


def walk(tables: WalkTables, start: Tensor, num_steps: int, seed: int) -> Tensor:
    """Walks from each of the int64 nodes ``start``. Walk ``i`` draws from stream ``i``."""
    out = np.empty((start.numel(), num_steps + 1), np.int64)
    grain = max(BLOCK // 2, _GRAIN // (num_steps + 1))
    parallel_for(_walk, len(out), *tables, start, seed, out, grain=grain)
    return torch.from_numpy(out)


def few_walks(tables: WalkTables) -> Callable[[Any, int, int], Tensor | None]:
    """Returns :func:`walk` for calls so small that torch's checks would take most of their time.

    It checks the starts itself, and gives ``None`` for all but a few valid int64 nodes on the CPU.
    """
    num_nodes, held = len(tables.rowptr) - 1, [table for table in tables if table is not None]
    arrays = [None if table is None else table.numpy() for table in tables]
    addresses = list(map(Tensor.data_ptr, held))

    def walk_few(start: Any, num_steps: int, seed: int) -> Tensor | None:
        if type(start) is not Tensor or start.dtype is not torch.long or not start.is_cpu:
            return None
        nodes = start.numpy()
        if nodes.strides != (8,) or not 0 < len(nodes) * (num_steps + 1) <= 2 * _GRAIN:
            return None
        # A tensor that is sent to a worker moves into shared memory, and its array then dangles.
        if list(map(Tensor.data_ptr, held)) != addresses or not _are_below(nodes, num_nodes):
            return None
        out = np.empty((len(nodes), num_steps + 1), np.int64)
        _walk(0, len(nodes), *arrays, nodes, seed, out)
        return torch.from_numpy(out)

    return walk_few


@jit
def _are_below(ids, bound):
    largest = uint64(0)
    for i in range(uint64(len(ids))):
        largest = max(largest, uint64(ids[i]))
    return largest < uint64(bound)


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
