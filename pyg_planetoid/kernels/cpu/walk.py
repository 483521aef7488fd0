"""Random walks."""

import numpy as np
from numba import int64, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.rng import stream_of
from pyg_planetoid.kernels.cpu.step import first_order, second_order
from pyg_planetoid.kernels.cpu.threads import device_function, jit, parallel_for
from pyg_planetoid.kernels.tables import WalkTables

#: How many walks to advance together.
BLOCK = 256


def walk(tables: WalkTables, start: Tensor, num_steps: int, seed: int) -> Tensor:
    """Walks from each of the int64 nodes ``start``. Walk ``i`` draws from stream ``i``."""
    out = empty((len(start), num_steps + 1), np.int64)
    grain = max(BLOCK // 4, 2048 // (num_steps + 1))
    parallel_for(_walk, len(start), *tables, start, seed, out, grain=grain)
    return out


@jit
def _walk(begin, end, rowptr, col, alias, weight, total, bias, start, seed, out):
    streams, steps = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.int64)
    for first in range(begin, end, BLOCK):
        path = out[first : min(first + BLOCK, end)]
        for lane in range(len(path)):
            streams[lane], steps[lane] = stream_of(seed, first + lane), out.shape[1] - 1
            path[lane, 0] = start[first + lane]
        walk_block(rowptr, col, alias, weight, total, bias, streams, path, steps)
        for lane in range(len(path)):
            for step in range(steps[lane] + 1, out.shape[1]):
                path[lane, step] = path[lane, step - 1]


@device_function
def walk_block(rowptr, col, alias, weight, total, bias, streams, path, steps):
    """Walks on from ``path[:, 0]``, inside a kernel. The first six arguments are the WalkTables.

    Row ``i`` of ``path`` draws from ``streams[i]`` and takes ``steps[i]`` steps. If it reaches a
    dead end first, ``steps[i]`` becomes the number taken, and the rest of the row is not written.
    """
    count, step = len(path), int64(0)
    lanes, slots = np.empty(count, np.uint32), np.empty(count, np.uint64)
    for lane in range(count):
        lanes[lane] = lane
        prefetch(rowptr, path[lane, 0])
    while count:
        moving = int64(0)
        for i in range(uint64(count)):
            row = lanes[uint64(moving)] = lanes[i]
            node = uint64(path[row, uint64(step)])
            if rowptr[node] == rowptr[node + uint64(1)]:
                steps[row] = step
            moving += step < steps[row]
        count, step = moving, step + 1
        if bias is not None and step > 1:
            second_order(
                rowptr, col, alias, weight, total, bias, streams, path, step, lanes, count, slots
            )
        else:
            first_order(rowptr, col, alias, streams, path, step, step, lanes, count, slots)
