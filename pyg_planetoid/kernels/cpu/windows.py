# mypy: allow-untyped-defs, allow-incomplete-defs
"""The contexts of a node: where short walks from it stand after given numbers of steps."""

import numpy as np
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.rng import draw, stream_of
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for
from pyg_planetoid.kernels.cpu.walk import BLOCK, take_step
from pyg_planetoid.kernels.tables import WalkTables


def draw_contexts(tables: WalkTables, nodes: Tensor, distances: Tensor, seed: int) -> Tensor:
    """Returns ``[len(nodes), M]`` int32 contexts, which depend on no other of the int32 ``nodes``.

    Column ``j`` lies ``distances[j]`` steps along a walk. Where that is further than the column
    before, it is the same walk; otherwise a new one.
    """
    out = empty((len(nodes), len(distances)), np.int32)
    parallel_for(_draw, len(nodes), *tables, nodes, distances, seed, out, grain=2 * BLOCK)
    return out


@jit
def _draw(begin, end, rowptr, col, alias, weight, total, bias, nodes, distances, seed, out):
    longest = 0
    for distance in distances:
        longest = max(longest, distance)
    path, slots = np.empty((longest + 1, BLOCK), np.uint32), np.empty(BLOCK, np.int64)
    roots, streams = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.uint64)
    for first in range(begin, end, BLOCK):
        count, taken = min(BLOCK, end - first), longest
        for lane in range(uint64(count)):
            node = path[0, lane] = nodes[uint64(first) + lane]
            roots[lane] = stream_of(seed, node)
            prefetch(rowptr, node)
        for j in range(len(distances)):
            if distances[j] <= taken:
                taken = 0
                for lane in range(uint64(count)):
                    streams[lane] = draw(roots[lane], j)
            while taken < distances[j]:
                taken += 1
                take_step(
                    rowptr, col, alias, weight, total, bias, streams, taken, path, count, slots
                )
            for lane in range(uint64(count)):
                out[uint64(first) + lane, uint64(j)] = path[uint64(taken), lane]
