# mypy: allow-untyped-defs, allow-incomplete-defs
"""The largest entries in each row of a symmetric product, which is made a tile at a time.

A tile stays in the cache, and serves its rows and its columns, so half the product is never
made. Each row keeps its best entries in a heap, whose root is the floor that another must beat.
"""

import torch
from numba import int64, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for

TILE = 512
_BITS = 32


def largest(left: Tensor, right: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``(left @ right.T).topk(k)`` without the diagonal, for a finite symmetric product."""
    size = len(left)
    values, floors = left.new_full((size, k), -torch.inf), left.new_full((size,), -torch.inf)
    indices, space = torch.zeros(size, k, dtype=torch.long), left.new_empty(TILE * TILE)
    heaps = values.numpy(), indices.numpy(), floors.numpy()
    for top in range(0, size, TILE):
        for side in range(top, size, TILE):
            rows, columns = left[top : top + TILE], right[side : side + TILE]
            tile = space[: len(rows) * len(columns)].view(len(rows), -1)
            torch.mm(rows, columns.T, out=tile)
            if side == top:
                tile.fill_diagonal_(-torch.inf)
            parallel_for(_offer_to_rows, len(rows), tile, top, side, *heaps, grain=64)
            if side > top:
                parallel_for(_offer_to_columns, len(columns), tile, top, side, *heaps, grain=128)
    values, order = values.sort(dim=1, descending=True, stable=True)
    return values, indices.gather(1, order)


@jit
def _offer_to_rows(begin, end, tile, top, side, values, indices, floors):
    width = uint64(tile.shape[1])
    for row in range(uint64(begin), uint64(end)):
        node = uint64(top) + row
        for first in range(uint64(0), width, uint64(_BITS)):
            mask, floor = uint32(0), floors[node]
            for bit in range(min(uint64(_BITS), width - first)):
                mask = uint32(mask | (uint32(tile[row, first + bit] > floor) << uint32(bit)))
            left = int64(mask)
            while left:
                column, left = int64(first) + trailing_zeros(left), left & (left - 1)
                _push(values, indices, floors, node, tile[row, uint64(column)], side + column)


@jit
def _offer_to_columns(begin, end, tile, top, side, values, indices, floors):
    for row in range(uint64(len(tile))):
        for first in range(uint64(begin), uint64(end), uint64(_BITS)):
            mask = uint32(0)
            for bit in range(min(uint64(_BITS), uint64(end) - first)):
                beats = tile[row, first + bit] > floors[uint64(side) + first + bit]
                mask = uint32(mask | (uint32(beats) << uint32(bit)))
            left = int64(mask)
            while left:
                column, left = first + uint64(trailing_zeros(left)), left & (left - 1)
                node = uint64(side) + column
                _push(values, indices, floors, node, tile[row, column], top + int64(row))


@inline_function
def _push(values, indices, floors, node, value, index):
    """Puts an entry in the place of the root, if it is larger, and lets it sink."""
    if value <= floors[node]:
        return
    at, child, last = uint64(0), uint64(1), uint64(values.shape[1] - 1)
    while child <= last:
        child += uint64(values[node, min(child + uint64(1), last)] < values[node, child])
        if values[node, child] >= value:
            break
        values[node, at], indices[node, at] = values[node, child], indices[node, child]
        at, child = child, uint64(2) * child + uint64(1)
    values[node, at], indices[node, at] = value, index
    floors[node] = values[node, 0]
