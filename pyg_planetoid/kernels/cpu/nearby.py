"""Breadth-first search from every node, to a fixed depth and with a fixed amount of output."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty
from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for
from pyg_planetoid.kernels.tables import NEARBY_MASS, NearbyTables

#: A last level with more edges than this many times the limit is sampled, not searched.
_PATIENCE = 4


def nearby(
    rowptr: Tensor, col: Tensor, depth: int, limit: int, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Finds up to ``limit`` nodes at each exact distance from each node, and how many there are.

    Returns the ``levelptr`` and ``members`` of NearbyTables, and ``[N, depth]`` float32 counts,
    which are estimates where the last level was sampled.
    """
    sizes = torch.zeros(len(rowptr) - 1, depth, dtype=torch.float32)
    levelptr = torch.zeros(sizes.numel() + 1, dtype=torch.long)
    args = rowptr, col, min(limit, len(sizes)), seed, levelptr, sizes
    parallel_for(_search, len(sizes), *args, empty(0, np.int32), grain=256)
    members = empty(int(levelptr.cumsum_(0)[-1]), np.int32)
    parallel_for(_search, len(sizes), *args, members, grain=256)
    return levelptr, members, sizes


def draw_nearby(found: NearbyTables, nodes: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Draws ``count`` partners and their scores for int32 ``nodes`` that have pairs."""
    partners, scores = (empty((len(nodes), count), dtype) for dtype in (np.int32, np.float32))
    parallel_for(_draw, len(nodes), *found, nodes, seed, partners, scores, grain=256)
    return partners, scores


@jit
def _search(
    begin: int, end: int, rowptr: Any, col: Any, limit: int, seed: int, levelptr: Any, sizes: Any,
    members: Any,
) -> None:  # fmt: skip
    """With no room for ``members``, it puts the length of each level in ``levelptr``."""
    num_nodes, depth = sizes.shape
    seen_by, queue = np.full(num_nodes, -1, np.int32), np.empty(num_nodes, np.int32)
    for node in range(begin, end):
        stream, draws = stream_of(seed, node), 0
        seen_by[node], queue[0], head, tail = node, node, 0, 1
        for level in range(depth):
            edges, size = 0, 0.0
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
                size += (tail - before) * degree / max(tries, 1)
            at, kept, sizes[node, level] = node * depth + level, min(limit, tail - head), size
            if len(members) == 0:
                levelptr[at + 1] = kept
            # The start of a shuffle picks a uniform subset.
            for j in range(head, head + kept):
                pick, draws = j + below(draw(stream, draws), tail - j), draws + 1
                queue[j], queue[pick] = queue[pick], queue[j]
                if len(members):
                    members[levelptr[at] + j - head] = queue[j]


@jit
def _draw(
    begin: int, end: int, levelptr: Any, members: Any, bounds: Any, level_scores: Any, nodes: Any,
    seed: int, partners: Any, scores: Any,
) -> None:  # fmt: skip
    count, depth = partners.shape[1], bounds.shape[1]
    for i in range(begin, end):
        node, level = nodes[i], 0
        stream = stream_of(seed, node)
        # Evenly spaced points give each distance its share with the least variance.
        offset = below(draw(stream, 0), NEARBY_MASS)
        for j in range(count):
            while np.int64(bounds[node, level]) * count <= j * NEARBY_MASS + offset:
                level += 1
            first, last = levelptr[node * depth + level], levelptr[node * depth + level + 1]
            partners[i, j] = members[first + below(draw(stream, j + 1), last - first)]
            scores[i, j] = level_scores[level]
