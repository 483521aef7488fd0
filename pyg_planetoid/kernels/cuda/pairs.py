# mypy: allow-untyped-defs, allow-incomplete-defs
"""Algorithm 1, fused: the choice of a context, its walk or label lookup, and the triple."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_planetoid.kernels.cuda.launch import launch
from pyg_planetoid.kernels.cuda.rng import below, draw, stream_of
from pyg_planetoid.kernels.cuda.step import any_of, take_step
from pyg_planetoid.kernels.cuda.walk import WALK_OPTIONS
from pyg_planetoid.kernels.tables import LABEL_TRIES, LabelTables, PairRule, WalkTables

_LABEL_TRIES = tl.constexpr(LABEL_TRIES)


def pairs(
    tables: WalkTables,
    starts: Tensor,
    labels: LabelTables,
    rule: PairRule,
    shape: tuple[int, int],
    seed: int,
    offset: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draws ``shape = (B, P)`` triples, equal to those of ``kernels.cpu.pairs``."""
    out = (
        starts.new_empty((shape[0], 2, shape[1]), dtype=torch.long),
        starts.new_empty(shape, dtype=torch.float32),
        starts.new_empty(shape, dtype=torch.bool),
    )
    sizes = tables.rowptr.size(0) - 1, starts.size(0), labels.shares.size(1), *labels.masks.shape
    args = *tables, starts, *labels, *rule, *sizes, shape[1], seed, offset, *out
    launch(_pairs, shape[0] * shape[1], *args, **WALK_OPTIONS)
    return out


# Every number is left unspecialised, so that other graphs and settings compile nothing new.
@triton.jit(do_not_specialize=[0, *range(12, 28)])
def _pairs(
    count, rowptr, col, alias, weight, total, bias, starts, members, bounds, shares, masks,
    positive_chance: tl.int64, graph_chance_if_negative: tl.int64,
    graph_chance_if_positive: tl.int64, walk_length, window_size, pairs_per_walk, stride,
    num_contexts, num_nodes, num_starts, num_groups, num_labelled, num_words, size, seed: tl.int64,
    offset: tl.int64, pair_index, sign, from_labels, BLOCK: tl.constexpr,
):  # fmt: skip
    pair = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = pair < count
    stream = stream_of(seed, 2 * (offset + pair) + 1)
    positive = stream.to(tl.uint32).to(tl.int64) < positive_chance
    chance = tl.where(positive, graph_chance_if_positive, graph_chance_if_negative)
    node, context, labelled = _label_pair(
        members, bounds, shares, masks, num_groups, num_labelled, num_words, stream, positive,
        inside & ((stream >> 32).to(tl.int64) >= chance),
    )  # fmt: skip

    walking = inside & ~labelled
    walk_stream = stream_of(seed, 2 * ((offset + pair) // pairs_per_walk))
    start = below(draw(walk_stream, 0), num_starts).to(tl.int32)
    if num_starts < num_nodes:
        start = tl.load(starts + start, walking, other=0)
    length, counter = tl.zeros((BLOCK,), tl.int32) + walk_length, 1
    # A walk that meets a dead end too soon is walked again, with positions chosen within it.
    while any_of(walking):
        i, c = _positions(draw(stream, counter), length, window_size)
        i, c = i * stride, c * stride
        last = tl.where(walking, tl.maximum(i, c), 0)
        node, context = tl.where(walking, start, node), tl.where(walking, start, context)
        previous, current, moving = tl.zeros_like(start), start, walking
        length = tl.full((BLOCK,), 1, tl.int32)
        step, num_steps = 1, tl.max(last, axis=0)
        while step <= num_steps:
            target, moving = take_step(
                rowptr, col, alias, weight, total, bias, walk_stream, step, previous, current,
                moving & (step <= last),
            )  # fmt: skip
            previous, current, length = current, target, length + moving.to(tl.int32)
            node = tl.where(moving & (i == step), target, node)
            context = tl.where(moving & (c == step), target, context)
            step += 1
        walking, counter = length <= last, counter + 1
        length = (length - 1) // stride + 1
    context = tl.where(positive | labelled, context, below(draw(stream, 3), num_contexts))

    at = pair_index + pair + pair // size * size
    tl.store(at, node.to(tl.int64), inside)
    tl.store(at + size, context, inside)
    tl.store(sign + pair, tl.where(positive, 1.0, -1.0), inside)
    tl.store(from_labels + pair, labelled, inside)


@triton.jit
def _positions(bits, length, window_size):
    """A uniform ordered pair of different positions, less than ``window_size`` apart."""
    gaps = tl.minimum(window_size, length) - 1
    gap = 1 + below(bits << 32, gaps).to(tl.int32)
    at = below(bits, 2 * length - gaps - 1).to(tl.int32)
    behind = at - (length - gap)
    return tl.where(behind < 0, at, behind + gaps + 1 - gap), tl.where(behind < 0, at + gap, behind)


@triton.jit
def _label_pair(
    members, bounds, shares, masks, num_groups, num_labelled, num_words, stream, positive, wanted
):
    """Two nodes of one group if ``positive``, else two with no class in common; and if found."""
    side = positive.to(tl.int32)
    i, c = tl.zeros(side.shape, tl.int64), tl.zeros(side.shape, tl.int64)
    pending, counter = wanted, 4
    while any_of(pending) & (counter < 4 + 3 * _LABEL_TRIES):
        coin = (draw(stream, counter) >> 11).to(tl.int64)
        group, left = side * num_groups, num_groups
        while left > 1:
            half = left >> 1
            group += tl.where(tl.load(shares + group + half - 1, pending, 0) <= coin, half, 0)
            left -= half
        first = tl.load(bounds + group + side, pending, other=0)
        size = tl.load(bounds + group + side + 1, pending, other=0) - first
        i = tl.where(pending, first + below(draw(stream, counter + 1), size), i)
        other = below(draw(stream, counter + 2), tl.where(positive, size - 1, num_labelled - size))
        alike = first + other + tl.where(first + other >= i, 1, 0)
        c = tl.where(
            pending, tl.where(positive, alike, other + tl.where(other >= first, size, 0)), c
        )

        shared, word, apart = tl.zeros(side.shape, tl.int64), 0, pending & ~positive
        while word < num_words:
            bits = tl.load(masks + i * num_words + word, apart, other=0)
            shared |= bits & tl.load(masks + c * num_words + word, apart, other=0)
            word += 1
        pending, counter = shared != 0, counter + 3
    found = wanted & ~pending
    return tl.load(members + i, found, other=0), tl.load(members + c, found, other=0), found
