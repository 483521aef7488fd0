"""Algorithm 1, fused: the choice of a context, its walk or label lookup, and the triple."""

import numpy as np
from numba import int64, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import empty
from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of, unit
from pyg_planetoid.kernels.cpu.threads import device_function, jit, parallel_for
from pyg_planetoid.kernels.cpu.walk import BLOCK, walk_block
from pyg_planetoid.kernels.tables import LABEL_TRIES, LabelTables, PairRule, WalkTables


def pairs(
    tables: WalkTables,
    starts: Tensor,
    labels: LabelTables,
    rule: PairRule,
    shape: tuple[int, int],
    seed: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draws ``shape = (B, P)`` triples, with walks that begin at one of the int32 ``starts``.

    Returns the pairs ``[B, 2, P]``, their signs ``[B, P]``, and which are from labels ``[B, P]``.
    Pair ``i`` draws from stream ``2 i + 1``, and walk ``j`` from stream ``2 j``.
    """
    count = shape[0] * shape[1]
    out = empty((shape[0], 2, shape[1]), np.int64), empty(shape, np.float32), empty(shape, np.bool_)
    parallel_for(_pairs, count, *tables, starts, *labels, rule, seed, *out, grain=BLOCK)
    return out


@jit
def _pairs(
    begin, end, rowptr, col, alias, weight, total, bias, starts, members, bounds, shares, masks,
    rule, seed, pair_index, sign, from_labels,
):  # fmt: skip
    num_nodes, size, sharing = len(rowptr) - 1, sign.shape[1], rule.pairs_per_walk
    nodes, signs, labelled = pair_index.reshape(-1), sign.reshape(-1), from_labels.reshape(-1)
    block = min(BLOCK * sharing, 4 * BLOCK, end - begin + 1)
    path = np.empty((block // sharing + 2, rule.walk_length), np.int64)
    streams, steps = np.empty(len(path), np.uint64), np.empty(len(path), np.int64)
    waiting = np.empty((block, 5), np.int64)
    for first in range(begin, end, block):
        last, first_walk = min(first + block, end), first // sharing
        walks = (last - 1) // sharing + 1 - first_walk
        for lane in range(walks):
            streams[lane], steps[lane] = stream_of(seed, 2 * (first_walk + lane)), 0
            start = below(draw(streams[lane], 0), len(starts))
            path[lane, 0] = start if len(starts) == num_nodes else starts[start]

        count = 0
        for pair in range(uint64(first), uint64(last)):
            stream, at = (
                stream_of(seed, 2 * int64(pair) + 1),
                pair + pair // uint64(size) * uint64(size),
            )
            kind = draw(stream, 0)
            positive = int64(kind & uint64(0xFFFFFFFF)) < rule.positive_chance
            chance = rule.graph_chance_if_positive if positive else rule.graph_chance_if_negative
            node = context = -1
            if int64(kind >> uint64(32)) >= chance:
                node, context = _label_pair(members, bounds, shares, masks, stream, int64(positive))
            signs[pair], labelled[pair] = 2 * positive - 1, node >= 0
            if node >= 0:
                nodes[at], nodes[at + uint64(size)] = node, context
                continue
            row = pair // uint64(sharing) - uint64(first_walk)
            i, c = _positions(draw(stream, 1), rule.walk_length, rule.window_size)
            steps[row] = max(steps[row], max(i, c))
            waiting[count, 0], waiting[count, 1], waiting[count, 2] = at, row, i
            waiting[count, 3], waiting[count, 4] = c if positive else ~c, stream
            count += 1

        walk_block(rowptr, col, alias, weight, total, bias, streams, path[:walks], steps)
        for k in range(uint64(count)):
            at, row, stream = uint64(waiting[k, 0]), uint64(waiting[k, 1]), uint64(waiting[k, 4])
            i, c, positive = waiting[k, 2], max(waiting[k, 3], ~waiting[k, 3]), waiting[k, 3] >= 0
            if max(i, c) > steps[row]:  # the walk met a dead end: choose again, within it
                i, c = _positions(draw(stream, 2), steps[row] + 1, rule.window_size)
            noise = below(draw(stream, 3), num_nodes)
            nodes[at] = path[row, uint64(i)]
            nodes[at + uint64(size)] = path[row, uint64(c)] if positive else noise


@device_function
def _positions(bits, length, window_size):
    """A uniform ordered pair of different positions, less than ``window_size`` apart.

    The forward pairs at one gap and the backward pairs at its mirror gap are always equally many
    together, so all pairs form a rectangle.
    """
    gaps = min(window_size, length) - 1
    gap = 1 + below(bits << uint64(32), gaps)
    at = below(bits, 2 * length - gaps - 1)
    behind = at - (length - gap)
    return (at, at + gap) if behind < 0 else (behind + gaps + 1 - gap, behind)


@device_function
def _label_pair(members, bounds, shares, masks, stream, positive):
    """Two nodes of one group if ``positive``, else two with no class in common; or -1 twice."""
    for counter in range(4, 4 + 3 * LABEL_TRIES, 3):
        coin, group, size = unit(draw(stream, counter)), 0, shares.shape[1]
        while size > 1:
            half = size >> 1
            group += half * (shares[positive, uint64(group + half - 1)] <= coin)
            size -= half
        first, size = bounds[positive, group], bounds[positive, group + 1] - bounds[positive, group]
        i = first + below(draw(stream, counter + 1), size)
        c = below(draw(stream, counter + 2), size - 1 if positive else len(masks) - size)
        c += first + (first + c >= i) if positive else size * (c >= first)
        shared = 0
        for word in range(0 if positive else masks.shape[1]):
            shared |= masks[i, word] & masks[c, word]
        if not shared:
            return int64(members[uint64(i)]), int64(members[uint64(c)])
    return -1, -1
