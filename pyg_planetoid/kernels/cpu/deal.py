# mypy: allow-untyped-defs, allow-incomplete-defs
"""Deals a list of edges out to their rows: one pass of a counting sort."""

import numpy as np
import torch
from numba import uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty, prefetch
from pyg_planetoid.kernels.cpu.threads import jit, parallel_for

_BATCH, _AHEAD = 4096, 16


def deal(
    source: Tensor, target: Tensor, weight: Tensor | None, num_nodes: int, undirected: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Returns int64 offsets, and each row's uint32 targets and its weights, in no set order.

    If ``undirected``, each edge also leads back, and targets get a last bit that is 1 in those.
    """
    ways = [(source, target), (target, source)][: 1 + undirected]
    parts, rowptr = torch.get_num_threads(), np.zeros(num_nodes + 2, np.int64)
    for rows, _ in ways:
        parallel_for(_count, parts, parts, rows, rowptr[2:])
    rowptr.cumsum(out=rowptr)

    # Dealing moves each row's offset from its start to its end, which is the next row's start.
    total, cursor = int(rowptr[-1]), rowptr[1:]
    entries = empty(total, np.uint32)
    weights = None if weight is None else empty(total, np.float32)
    shares = cursor.searchsorted(np.arange(parts + 1, dtype=np.int64) * total // parts)
    for back, way in enumerate(ways):
        parallel_for(_deal, parts, shares, *way, weight, len(ways), back, cursor, entries, weights)
    return torch.from_numpy(rowptr[:-1]), entries, weights


@jit
def _count(begin, end, parts, rows, counts):
    """Each thread reads all edges, and counts those of its own rows."""
    low, high = len(counts) * begin // parts, len(counts) * end // parts
    own = np.empty(_BATCH, np.uint64)
    for first in range(0, len(rows), _BATCH):
        for k in range(_select(rows, first, low, high, own)):
            counts[uint64(rows[own[k]])] += 1


@jit
def _deal(begin, end, shares, rows, cols, weight, ways, back, cursor, entries, weights):
    own, slots = np.empty(_BATCH, np.uint64), np.zeros(_BATCH + _AHEAD, np.uint64)
    for first in range(0, len(rows), _BATCH):
        count = _select(rows, first, shares[begin], shares[end], own)
        for k in range(count):
            row = uint64(rows[own[k]])
            slots[k] = cursor[row]
            cursor[row] += 1
        for k in range(count):
            prefetch(entries, slots[k + _AHEAD])
            entries[slots[k]] = cols[own[k]] * ways + back
            if weights is not None:
                prefetch(weights, slots[k + _AHEAD])
                weights[slots[k]] = weight[own[k]]


@jit(inline="always")
def _select(rows, first, low, high, own):
    """Lists the edges of a batch whose row is in ``[low, high)``, without branching."""
    count = 0
    for edge in range(uint64(first), uint64(min(first + _BATCH, len(rows)))):
        own[uint64(count)] = edge
        count += (low <= rows[edge]) & (rows[edge] < high)
    return count
