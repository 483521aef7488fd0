"""One step of a block of walks.

A step waits for memory twice: for a node's offsets, then for the chosen edge. So each stage runs
over the whole block and prefetches for the next, and the waits overlap.

``lanes[:count]`` are the rows of ``path`` that move. A step fills ``path[lane, step]`` from the
column before it, and every moving walk stands on a node that has an edge.
"""

import numpy as np
from numba import int64, uint64

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.rng import below, draw, unit
from pyg_planetoid.kernels.cpu.threads import device_function
from pyg_planetoid.kernels.tables import MIN_TRIES, SLOT_MASS


@device_function
def first_order(rowptr, col, alias, streams, path, step, counter, lanes, count, slots):
    """Follows an edge in proportion to its weight, by the draw ``counter`` of each stream."""
    for i in range(uint64(count)):
        lane = lanes[i]
        node = uint64(path[lane, uint64(step - 1)])
        first = rowptr[node]
        slot = first + below(draw(streams[lane], counter), rowptr[node + uint64(1)] - first)
        slots[i] = slot
        if alias is None:
            prefetch(col, slot)
        else:
            prefetch(alias, slot)
    for i in range(uint64(count)):
        lane = lanes[i]
        if alias is None:
            target = col[slots[i]]
        else:
            coin = int64(draw(streams[lane], counter)) & (SLOT_MASS - 1)
            target = alias[slots[i], uint64(1 + (coin >= alias[slots[i], 0]))]
        path[lane, uint64(step)] = target
        prefetch(rowptr, target)


@device_function
def second_order(rowptr, col, alias, weight, total, bias, streams, path, step, lanes, count, slots):
    """node2vec's step, by rejection: propose a first-order step, and keep it by its bias.

    A return bias above the other two is folded into an area of its own beside the envelope, as in
    KnightKing (Yang et al. 2019), so that a small p costs no rejections.
    """
    back, near, far = bias[0], bias[1], bias[2]
    envelope = max(near, far)
    pending, unsure = lanes[:count].copy(), np.empty(count, np.uint32)
    folded, height = np.empty(len(path)), np.empty(len(path))
    found = np.empty(len(path), np.int64)
    if back > envelope:
        _search(rowptr, col, path, step - 1, step - 2, pending, count, found)
    for i in range(count):
        lane = pending[i]
        folded[lane] = 0.0
        if back > envelope:
            node, previous = path[lane, step - 1], path[lane, step - 2]
            returning, at = 0.0, found[lane]
            while at < rowptr[node + 1] and col[at] == previous:
                returning += 1.0 if weight is None else weight[at]
                at += 1
            row = rowptr[node + 1] - rowptr[node] if total is None else total[node]
            folded[lane] = (back - envelope) * (returning / row)

    tries = 0
    while count:
        counter = step + (tries << 33)
        first_order(rowptr, col, alias, streams, path, step, counter, pending, count, slots)
        rejected = doubts = 0
        for i in range(uint64(count)):
            lane = pending[i]
            coin = unit(draw(streams[lane], counter + (1 << 32)))
            level = height[lane] = coin * (envelope + folded[lane])
            previous = path[lane, uint64(step - 2)]
            outlier = level >= envelope
            target = previous if outlier else path[lane, uint64(step)]
            path[lane, uint64(step)] = target
            pending[uint64(rejected)] = unsure[uint64(doubts)] = lane
            rejected += (target == previous) & (level >= back) & (not outlier)
            doubts += (target != previous) & (level >= min(near, far))

        _search(rowptr, col, path, step - 2, step, unsure, doubts, found)
        for i in range(uint64(doubts)):
            lane = pending[uint64(rejected)] = unsure[i]
            linked = col[uint64(found[lane])] == path[lane, uint64(step)]
            rejected += height[lane] >= (near if linked else far)

        tries, count = tries + 1, 0
        for i in range(uint64(rejected)):
            lane = pending[i]
            node = path[lane, step - 1]
            if tries < MIN_TRIES or tries < MIN_TRIES + (rowptr[node + 1] - rowptr[node]) // 2:
                pending[uint64(count)] = lane
                count += 1
            else:
                coin = unit(draw(streams[lane], step + (tries << 33)))
                path[lane, step] = _scan(
                    rowptr, col, weight, bias, path[lane, step - 2], node, coin
                )


@device_function
def _search(rowptr, col, path, owner, key, lanes, count, found):
    """For each lane, the first edge of ``path[lane, owner]`` to ``path[lane, key]`` or beyond.

    The binary searches advance together. The last edge of the row stands in where there is none.
    """
    state = np.empty((count, 4), np.int64)
    for i in range(uint64(count)):
        lane = lanes[i]
        node = path[lane, owner]
        state[i, 0], state[i, 1] = rowptr[node], rowptr[node + 1] - rowptr[node]
        state[i, 2], state[i, 3] = path[lane, key], lane
    while count:
        left = 0
        for i in range(uint64(count)):
            at, size, target, row = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
            half = size >> 1
            at += half & ((col[uint64(at + max(half, 1) - 1)] - target) >> 63)
            size -= half
            prefetch(col, at + (size >> 1) - 1)
            found[uint64(row)] = at
            kept = uint64(left)
            state[kept, 0], state[kept, 1], state[kept, 2], state[kept, 3] = at, size, target, row
            left += size > 1
        count = left


@device_function
def _scan(rowptr, col, weight, bias, previous, node, coin):
    """The exact step: one pass over the row adds up the biased weights, and a second one picks."""
    goal = np.inf
    for _ in range(2):
        running, other = 0.0, int64(rowptr[previous])
        for at in range(rowptr[node], rowptr[node + 1]):
            target = col[at]
            other = _gallop(col, other, rowptr[previous + 1] - 1, target)
            kind = 0 if target == previous else 1 if col[other] == target else 2
            running += bias[kind] if weight is None else bias[kind] * weight[at]
            if running > goal:
                break
        goal = coin * running
    return target


@device_function
def _gallop(col, at, last, target):
    """The first of ``at`` to ``last`` whose node is ``target`` or beyond; ``last`` if none is."""
    stride = 1
    while at < last and col[at] < target:
        stride = stride * 2 if at + stride <= last and col[at + stride - 1] < target else 1
        at += max(stride // 2, 1)
    return at
