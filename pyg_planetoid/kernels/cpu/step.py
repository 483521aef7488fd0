# mypy: allow-untyped-defs, allow-incomplete-defs
"""One step of a block of walks.

A step waits for memory twice: for a node's offsets, then for the chosen edge. So each stage runs
over the whole block and prefetches for the next, and the waits overlap. Lists of walks are
shortened without branches, which would be mispredicted. Nodes and indices are unsigned, so that
Numba does not test them for wrapping around.
"""

import numpy as np
from numba import int64, uint64

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.rng import below, draw, unit
from pyg_planetoid.kernels.cpu.threads import device_function, inline_function
from pyg_planetoid.kernels.tables import MIN_TRIES, SLOT_MASS

_DEAD_END = -1
_NEAR_LEVELS = 4  # the last levels of a binary search lie within a cache line or two


@inline_function
def first_order(rowptr, col, alias, streams, counter, nodes, targets, count, slots):
    """Moves ``count`` walks from ``nodes`` to ``targets``, by each stream's draw ``counter``."""
    for i in range(uint64(count)):
        first, degree = _row(rowptr, nodes[i])
        slot = first + below(draw(streams[i], counter), degree)
        slots[i] = slot if degree else _DEAD_END
        if alias is None:
            prefetch(col, slot)
        else:
            prefetch(alias, slot)
            prefetch(alias, slot + 1)  # a slot may lie across two cache lines
    for i in range(uint64(count)):
        slot = uint64(slots[i])
        if slots[i] == _DEAD_END:
            targets[i] = nodes[i]
        elif alias is None:
            targets[i] = col[slot]
        else:
            coin = int64(draw(streams[i], counter)) & (SLOT_MASS - 1)
            targets[i] = alias[slot, uint64(1 + (coin >= alias[slot, 0]))]
        prefetch(rowptr, targets[i])


@device_function
def second_order(rowptr, col, alias, weight, total, bias, streams, step, path, count, slots):
    """Turns the first-order step just taken to ``path[step]`` into node2vec's, by rejection.

    A return bias above the other two is folded into an area of its own beside the envelope, as in
    KnightKing (Yang et al. 2019), so that a small p costs no rejections.
    """
    back, near, far = bias[0], bias[1], bias[2]
    previous, nodes, targets = path[step - 2], path[step - 1], path[step]
    envelope, tries, left = max(near, far), int64(0), uint64(0)
    lists, reals = np.empty((4, count), np.uint32), np.empty((2, count), np.float64)
    pending, unsure, sources, proposals = lists[0], lists[1], lists[2], lists[3]
    area, level = reals[0], reals[1]
    keys, found = np.empty(count, np.uint64), np.empty((count, 3), np.int64)
    for lane in range(uint64(count)):
        pending[left], area[lane] = lane, envelope
        left += uint64(slots[lane] != _DEAD_END)
    if back > envelope:
        _search(rowptr, col, nodes, previous, pending, left, found)
        for i in range(left):
            lane = pending[i]
            share = _share(rowptr, col, weight, total, nodes[lane], previous[lane], found[i, 0])
            area[lane] += (back - envelope) * share

    while left:
        rejected, doubts = uint64(0), uint64(0)
        for i in range(left):
            lane = pending[i]
            coin = unit(draw(streams[lane], step + (tries << 33) + (1 << 32)))
            height = level[lane] = coin * area[lane]
            if height >= envelope:
                targets[lane] = previous[lane]
                continue
            pending[rejected] = unsure[doubts] = lane
            rejected += uint64((targets[lane] == previous[lane]) & (height >= back))
            doubts += uint64((targets[lane] != previous[lane]) & (height >= min(near, far)))

        _search(rowptr, col, previous, targets, unsure, doubts, found)
        for i in range(doubts):
            lane = pending[rejected] = unsure[i]
            linked = col[uint64(found[i, 0])] == targets[lane]
            rejected += uint64(level[lane] >= bias[uint64(2 - linked)])

        tries, left = tries + 1, uint64(0)
        counter = step + (tries << 33)
        for i in range(rejected):
            lane = pending[i]
            if tries < MIN_TRIES or tries < MIN_TRIES + (_row(rowptr, nodes[lane])[1] >> 1):
                pending[left], sources[left], keys[left] = lane, nodes[lane], streams[lane]
                left += uint64(1)
            else:
                coin = unit(draw(streams[lane], counter))
                targets[lane] = _scan(rowptr, col, weight, bias, previous[lane], nodes[lane], coin)
        first_order(rowptr, col, alias, keys, counter, sources, proposals, left, slots)
        for i in range(left):
            targets[pending[i]] = proposals[i]


@inline_function
def _row(rowptr, node):
    first = int64(rowptr[node])
    return first, rowptr[node + uint64(1)] - first


@inline_function
def _search(rowptr, col, owners, sought, lanes, count, found):
    """Sets ``found[i, 0]`` to the first edge of lane ``i``'s owner to its sought node or beyond.

    The row's last edge stands in where there is none. Binary searches in long rows advance
    together; the other columns of ``found`` hold their spans, and the list of them.
    """
    left = uint64(0)
    for i in range(count):
        first, size = _row(rowptr, owners[lanes[i]])
        found[i, 0], found[i, 1], found[left, 2] = first, size, i
        prefetch(col, first + (size >> 1))
        left += uint64(size > 1 << _NEAR_LEVELS)
    while left:
        searches, left = left, uint64(0)
        for k in range(searches):
            i = uint64(found[k, 2])
            at, size = _halve(col, found[i, 0], found[i, 1], sought[lanes[i]])
            found[i, 0], found[i, 1], found[left, 2] = at, size, i
            prefetch(col, at + (size >> 1))
            left += uint64(size > 1 << _NEAR_LEVELS)
    for i in range(count):
        at, size = found[i, 0], found[i, 1]
        for _ in range(_NEAR_LEVELS):
            at, size = _halve(col, at, size, sought[lanes[i]])
        found[i, 0] = at


@inline_function
def _halve(col, at, size, target):
    half = size >> 1
    is_ahead = (col[uint64(at + half - (half > 0))] - int64(target)) >> 63
    return at + (half & is_ahead), size - half


@inline_function
def _share(rowptr, col, weight, total, node, target, at):
    """The share of the weight of ``node`` on its edges to ``target``, which begin at ``at``."""
    first, degree = _row(rowptr, node)
    found = 0.0
    while at < first + degree and col[uint64(at)] == target:
        found += 1.0 if weight is None else weight[uint64(at)]
        at += 1
    return found / (degree if total is None else total[node])


@inline_function
def _scan(rowptr, col, weight, bias, previous, node, coin):
    """The exact step: one pass over the row adds up the biased weights, and a second one picks."""
    goal, last = np.inf, rowptr[previous + 1] - 1
    for _ in range(2):
        running, other = 0.0, int64(rowptr[previous])
        for at in range(rowptr[node], rowptr[node + 1]):
            target, stride = col[at], 1
            while other < last and col[other] < target:  # gallops along the previous node's row
                far_enough = other + stride > last or col[other + stride - 1] >= target
                other, stride = (other + 1, 1) if far_enough else (other + stride, 2 * stride)
            kind = 0 if target == previous else 1 if col[other] == target else 2
            running += bias[kind] if weight is None else bias[kind] * weight[at]
            if running > goal:
                break
        goal = coin * running
    return target
