# mypy: allow-untyped-defs, allow-incomplete-defs
"""Algorithm 1, fused: the choice of a context, its walk or label lookup, and the triple."""

import numpy as np
import torch
from numba import int64, uint64
from torch import Tensor

from pyg_planetoid.kernels.cpu.memory import prefetch
from pyg_planetoid.kernels.cpu.rng import below, draw, stream_of
from pyg_planetoid.kernels.cpu.threads import inline_function, jit, parallel_for
from pyg_planetoid.kernels.cpu.walk import take_step
from pyg_planetoid.kernels.tables import LABEL_TRIES, LabelTables, PairRule, WalkTables

_BLOCK = 504
# What is noted for each pair of a block: its stream, place in the output, walk and positions.
_STREAM, _AT, _WALK, _I, _C = range(5)


def pairs(
    tables: WalkTables,
    starts: Tensor,
    labels: LabelTables,
    rule: PairRule,
    shape: tuple[int, int],
    seed: int,
    offset: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draws ``shape = (B, P)`` triples, with walks that begin at one of the int32 ``starts``.

    Returns the pairs ``[B, 2, P]``, their signs ``[B, P]``, and which are from labels ``[B, P]``.
    Pairs count from ``offset``. Pair ``i`` draws from stream ``2 i + 1``, walk ``j`` from ``2 j``.
    """
    count, size = shape[0] * shape[1], shape[1]
    out = np.empty(2 * count, np.int64), np.empty(count, np.float32), np.empty(count, np.bool_)
    args = *tables, starts, *labels, *rule, size, seed, offset, *out
    parallel_for(_pairs, count, *args, grain=_BLOCK)
    pair_index = torch.from_numpy(out[0].reshape(shape[0], 2, size))
    sign, from_labels = (torch.from_numpy(field.reshape(shape)) for field in out[1:])
    return pair_index, sign, from_labels


@jit
def _pairs(
    begin, end, rowptr, col, alias, weight, total, bias, starts, members, bounds, shares, masks,
    positive_chance, graph_chance_if_negative, graph_chance_if_positive, walk_length, window_size,
    pairs_per_walk, stride, num_contexts, size, seed, offset, nodes, sign, from_labels,
):  # fmt: skip
    lanes, length = min(_BLOCK, end - begin), (walk_length - 1) * stride + 1
    path, slots = np.empty((length, lanes), np.uint32), np.empty(lanes, np.int64)
    streams, movers = np.empty(lanes, np.uint64), np.empty(length + 1, np.int64)
    lane_of, chosen = np.empty(lanes, np.uint32), np.empty((2, lanes), np.uint32)
    jobs = np.empty((lanes, 5), np.uint64)
    chances = graph_chance_if_negative, graph_chance_if_positive
    for first in range(begin, end, _BLOCK):
        last, index = min(first + _BLOCK, end), offset + first
        signs, labelled = sign[first:last], from_labels[first:last]
        _describe(jobs, last - first, first, size, index, pairs_per_walk, seed)
        num_graph, num_label = _choose(jobs, positive_chance, chances, signs, labelled, chosen)

        for n in range(num_label):
            k = chosen[1, n]
            side = uint64(signs[k] > 0)
            node, context = _label_pair(members, bounds, shares, masks, jobs[k, _STREAM], side)
            nodes[jobs[k, _AT]], nodes[jobs[k, _AT] + uint64(size)] = node, context
            if node < 0:
                labelled[k], chosen[0, num_graph] = False, k
                num_graph += uint64(1)

        graph_pairs = chosen[0, :num_graph]
        walks = lane_of[: int64(jobs[last - first - 1, _WALK]) + 1]
        _plan_walks(jobs, graph_pairs, walk_length, window_size, stride, walks, movers)
        _start_walks(rowptr, starts, seed, index // pairs_per_walk, walks, streams, path, movers[1])
        for step in range(1, length):
            count = movers[step]
            take_step(rowptr, col, alias, weight, total, bias, streams, step, path, count, slots)
        for k in graph_pairs:
            node, context = _graph_pair(rowptr, jobs, k, path, walks, window_size, stride)
            noise = below(draw(jobs[k, _STREAM], 3), num_contexts)
            context = _either(signs[k] > 0, context, noise)
            nodes[jobs[k, _AT]], nodes[jobs[k, _AT] + uint64(size)] = node, context


@inline_function
def _describe(jobs, count, first, size, index, pairs_per_walk, seed):
    """Gives each pair its stream, its place in the output and its walk, without dividing."""
    at, column = first + first // size * size, first % size
    walk, turn = 0, index % pairs_per_walk
    for k in range(uint64(count)):
        jobs[k, _STREAM] = stream_of(seed, 2 * (index + int64(k)) + 1)
        jobs[k, _AT], jobs[k, _WALK] = at, walk
        at, column = (at + 1, column + 1) if column + 1 < size else (at + 1 + size, 0)
        walk, turn = (walk, turn + 1) if turn + 1 < pairs_per_walk else (walk + 1, 0)


@inline_function
def _choose(jobs, positive_chance, graph_chances, signs, labelled, chosen):
    """Draws γ and the kind of context. Lists graph pairs in ``chosen[0]``, the rest in row 1."""
    num_graph = uint64(0)
    for k in range(uint64(len(signs))):
        bits = jobs[k, _STREAM]  # a stream's name is as random as its draws
        positive = int64(bits & uint64(0xFFFFFFFF)) < positive_chance
        graph = int64(bits >> uint64(32)) < _either(positive, graph_chances[1], graph_chances[0])
        signs[k], labelled[k] = 2 * positive - 1, not graph
        chosen[0, num_graph] = chosen[1, k - num_graph] = k
        num_graph += uint64(graph)
    return num_graph, uint64(len(signs)) - num_graph


@inline_function
def _plan_walks(jobs, graph_pairs, walk_length, window_size, stride, lanes, movers):
    """Draws each pair's positions, and gives the walks their ``lanes``, the longest first.

    A walk is needed only as far as its last position, so step ``s`` moves ``movers[s]`` lanes.
    """
    for walk in range(uint64(len(lanes))):
        lanes[walk] = 0  # for now, its number of steps
    for step in range(uint64(len(movers))):
        movers[step] = 0
    for k in graph_pairs:
        i, c = _positions(draw(jobs[k, _STREAM], 1), walk_length, window_size)
        jobs[k, _I], jobs[k, _C] = i * stride, c * stride
        lanes[jobs[k, _WALK]] = max(lanes[jobs[k, _WALK]], max(i, c) * stride)
    for steps in lanes:
        movers[steps] += 1
    longer = 0
    for step in range(len(movers) - 1, -1, -1):
        movers[step], longer = longer, longer + movers[step]
    for walk in range(uint64(len(lanes))):
        steps = lanes[walk]
        lanes[walk] = movers[steps]
        movers[steps] += 1


@inline_function
def _start_walks(rowptr, starts, seed, first_walk, lanes, streams, path, count):
    for walk in range(uint64(len(lanes))):
        streams[lanes[walk]] = stream_of(seed, 2 * (first_walk + int64(walk)))
    everywhere = len(starts) == len(rowptr) - 1
    for lane in range(uint64(count)):
        path[0, lane] = below(draw(streams[lane], 0), len(starts))
        if not everywhere:
            prefetch(starts, path[0, lane])
    for lane in range(uint64(count)):
        if not everywhere:
            path[0, lane] = starts[path[0, lane]]
        prefetch(rowptr, path[0, lane])


@inline_function
def _graph_pair(rowptr, jobs, k, path, lanes, window_size, stride):
    stream, lane = jobs[k, _STREAM], lanes[jobs[k, _WALK]]
    i, c = int64(jobs[k, _I]), int64(jobs[k, _C])
    last = max(i, c)
    node = path[uint64(last), lane]
    if path[uint64(last - 1), lane] == node and rowptr[node] == rowptr[node + 1]:
        # The walk met a dead end too soon: choose the positions again, within it.
        while last and path[last - 1, lane] == node:
            last -= 1
        i, c = _positions(draw(stream, 2), last // stride + 1, window_size)
        i, c = i * stride, c * stride
    return int64(path[uint64(i), lane]), int64(path[uint64(c), lane])


@inline_function
def _either(condition, yes, no):
    """``yes if condition else no``, with no branch to mispredict."""
    return no ^ ((yes ^ no) & -int64(condition))


@inline_function
def _positions(bits, length, window_size):
    """A uniform ordered pair of different positions, less than ``window_size`` apart.

    The forward pairs at one gap and the backward pairs at its mirror gap are always equally many
    together, so all pairs form a rectangle.
    """
    gaps = min(window_size, length) - 1
    gap = 1 + below(bits << uint64(32), gaps)
    at = below(bits, 2 * length - gaps - 1)
    behind = at - (length - gap)
    return _either(behind < 0, at, behind + gaps + 1 - gap), _either(behind < 0, at + gap, behind)


@inline_function
def _label_pair(members, bounds, shares, masks, stream, side):
    """Two nodes of one group if ``side`` is 1, else two with no class in common; or -1 twice."""
    for counter in range(4, 4 + 3 * LABEL_TRIES, 3):
        coin, group, size = int64(draw(stream, counter) >> uint64(11)), 0, shares.shape[1]
        while size > 1:
            half = size >> 1
            group += half & ~((coin - shares[side, uint64(group + half - 1)]) >> 63)
            size -= half
        first = bounds[side, uint64(group)]
        size = bounds[side, uint64(group + 1)] - first
        i = first + below(draw(stream, counter + 1), size)
        c = below(draw(stream, counter + 2), _either(side, size - 1, len(masks) - size))
        c += _either(side, first + (first + c >= i), size * (c >= first))
        shared = 0
        for word in range(masks.shape[1] * (1 - int64(side))):
            shared |= masks[i, word] & masks[c, word]
        if not shared:
            return int64(members[uint64(i)]), int64(members[uint64(c)])
    return -1, -1
