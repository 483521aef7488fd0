"""Breadth-first search from every node, to a fixed depth and with a fixed amount of output."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

#: A last level with more edges than this many times the limit is sampled, not searched.
_PATIENCE = 4


def nearby(rowptr: Tensor, col: Tensor, depth: int, limit: int, seed: int) -> tuple[Tensor, Tensor]:
    """Returns up to ``limit`` nodes at each distance from each node, and how many there are.

    The nodes are ``[N, depth, limit]`` int32, padded with -1, and their distances are exact. The
    counts are ``[N, depth]`` float32, and are estimates where the last level was sampled.
    """
    found = torch.full((len(rowptr) - 1, depth, limit), -1, dtype=torch.int32)
    sizes = torch.zeros(found.shape[:2], dtype=torch.float32)
    parallel_for(_search, len(found), rowptr, col, seed, found, sizes, grain=256)
    return found, sizes


@jit
def _search(begin: int, end: int, rowptr: Any, col: Any, seed: int, found: Any, sizes: Any) -> None:
    num_nodes, depth, limit = found.shape
    seen_by, queue = np.full(num_nodes, -1, np.int32), np.empty(num_nodes, np.int32)
    for node in range(begin, end):
        stream, draws = stream_of(seed, node), 0
        seen_by[node], queue[0], head, tail = node, node, 0, 1
        for level in range(depth):
            edges = 0
            for parent in queue[head:tail]:
                edges += rowptr[parent + 1] - rowptr[parent]
            # Earlier levels must be whole, or a near node could pass for a far one.
            sampled = level == depth - 1 and edges > _PATIENCE * limit
            quota = -(-_PATIENCE * limit // max(tail - head, 1)) if sampled else len(col)
            parents, head = queue[head:tail], tail
            for parent in parents:
                first, degree = rowptr[parent], rowptr[parent + 1] - rowptr[parent]
                tries = min(degree, quota)
                offset, draws = below(draw(stream, draws), degree), draws + 1
                before = tail
                for j in range(tries):
                    child = col[first + (j * degree + offset) // tries if sampled else first + j]
                    if seen_by[child] != node:
                        seen_by[child], queue[tail], tail = node, child, tail + 1
                sizes[node, level] += (tail - before) * degree / max(tries, 1)
            # The start of a shuffle picks a uniform subset.
            for j in range(head, min(head + limit, tail)):
                pick, draws = j + below(draw(stream, draws), tail - j), draws + 1
                queue[j], queue[pick] = queue[pick], queue[j]
                found[node, level, j - head] = queue[j]
